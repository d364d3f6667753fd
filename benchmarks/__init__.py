"""Speed and memory against the project's targets. Run one as `python -m benchmarks.NAME`."""
