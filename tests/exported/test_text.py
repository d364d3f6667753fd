"""A folder with an ONNX file and a tokenizer."""

import json
import shutil

import numpy as np
import pytest
from onnx import TensorProto
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tests.exported.making import MODELS, make_model, node, saved
from tests.support import type_in_libreoffice
from xlsxformer import XlsxformerError, build_workbook, open_workbook, verify_workbook
from xlsxformer.graph.evaluate import evaluate
from xlsxformer.load import load_source
from xlsxformer.model.passes import graph_of
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets", "without_hangul")

VOCABULARY = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "sat", "##s", "on", "."]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """As Transformers saves a family that has no importer."""
    folder = tmp_path_factory.mktemp("albert")
    (folder / "onnx").mkdir()
    shutil.copy(MODELS / "albert-old.onnx", folder / "onnx" / "model.onnx")
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    (folder / "model.safetensors").touch()
    (folder / "config.json").write_text(json.dumps({"model_type": "electra"}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "BertTokenizer"}))
    return folder


@pytest.fixture(scope="module")
def byte_pairs(tmp_path_factory):
    """A tokenizer, and the workbook of a model that gives each token's id, and −1 for padding.

    Its folder has a file of any name.
    """
    folder = tmp_path_factory.mktemp("byte_pairs")
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    vocabulary = {token: row for row, token in enumerate([*letters, "ab"])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [("a", "b")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.save(str(folder / "tokenizer.json"))
    nodes = [
        node("Gather", "wte.weight input_ids", "rows"),
        node("Cast", "attention_mask", "real", to=TensorProto.DOUBLE),
        node("Mul", "rows real", "kept"),
        node("Sub", "kept one"),
    ]
    inputs = dict.fromkeys(["input_ids", "attention_mask"], np.ones((1, 4), int))
    model = make_model(nodes, inputs, {"wte.weight": np.arange(257.0) + 1, "one": 1.0})
    saved(model, folder).rename(folder / "decoder.onnx")
    built = build_workbook(folder, folder / "bpe.xlsx", text="a", settings={"max_bytes": 6})
    return tokenizer, built.path


def test_a_text_gives_what_its_ids_give_and_padding_changes_nothing(folder):
    settings = {"max_tokens": 6, "max_bytes": 10}
    book = build_workbook(folder, folder / "text.xlsx", text="The cat", settings=settings).path
    inputs = {"input_ids": [[2, 5, 6, 3]], "attention_mask": [[1] * 4]}
    expected = evaluate(graph_of(load_source(folder, inputs=inputs)))["out_y"]
    assert open_book(book).stored("out_y")[:4] == pytest.approx(expected, abs=1e-6)
    report = verify_workbook(book, trials=1)
    assert (report.failure, report.unchecked_blocks, report.status) == (None, (), "OK")
    assert "in_text" in report.trials[0].inputs


def test_a_folder_with_byte_pairs_and_a_file_of_any_name(byte_pairs):
    tokenizer, path = byte_pairs
    book = open_workbook(path)
    book["in_text"] = "abc!"
    assert book["out_y"].ravel().tolist() == [*tokenizer.encode("abc!").ids, -1]
    assert verify_workbook(path, trials=1).failure is None


@pytest.mark.libreoffice
def test_a_text_typed_in_libreoffice_survives_a_rebuild(byte_pairs, tmp_path):
    tokenizer, path = byte_pairs
    typed = type_in_libreoffice(path, tmp_path / "typed.xlsx", "cab?")
    expected = [*tokenizer.encode("cab?").ids, -1]
    assert open_book(typed).stored("out_y").ravel().tolist() == expected
    rebuilt = build_workbook(typed, tmp_path / "again.xlsx", lang="zh")
    assert rebuilt.remarks == ()
    assert open_book(rebuilt.path).stored("out_y").ravel().tolist() == expected


def test_the_graph_fixes_the_length(byte_pairs, tmp_path):
    _, book = byte_pairs
    with pytest.raises(XlsxformerError, match="max_tokens is fixed by the graph"):
        build_workbook(book, tmp_path / "longer.xlsx", settings={"max_tokens": 7})
