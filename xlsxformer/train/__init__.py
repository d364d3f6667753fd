"""Train a model on a corpus, with the graph and the gradient rules that the sheets show."""
