"""What is built on a finished model to teach with: the trace, the self-checks and exercises."""
