"""Train a model on a corpus, with the graph and the gradient rules that the sheets show."""

from xlsxformer.train.job import Trained, train_model

__all__ = ["Trained", "train_model"]
