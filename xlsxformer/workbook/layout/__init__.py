"""From a graph to sheets: where each block goes, what is written around it, and how it looks."""
