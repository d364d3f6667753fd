import pytest

from tests.train.digits import PAIRS
from xlsxformer.train.job import train_model


@pytest.fixture
def train(tmp_path):
    def train(content=PAIRS, name="corpus.tsv", output="model", **options):
        (tmp_path / name).write_bytes(content.encode())
        return train_model(tmp_path / name, tmp_path / output, **{"train_steps": 2} | options)

    return train
