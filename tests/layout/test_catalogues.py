"""Every text exists in every language, and fits where it is shown."""

import ast
import re
import tomllib
from collections import defaultdict
from pathlib import Path
from string import Formatter

import pytest

import xlsxformer
from tests.layout.laid_out import MODELS, laid_out, lesson_of
from xlsxformer import texts
from xlsxformer.graph.blocks import Stage
from xlsxformer.load import load_source
from xlsxformer.xlsx.layout import figures, styles

ENGLISH, CHINESE = texts.catalogue("en"), texts.catalogue("zh")


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def test_the_languages_have_the_same_keys_and_placeholders():
    assert {key: placeholders(text) for key, text in ENGLISH.items()} == {
        key: placeholders(text) for key, text in CHINESE.items()
    }


def test_no_sentence_is_left_in_english():
    sentences = {key: text for key, text in CHINESE.items() if len(ENGLISH[key].split()) > 3}
    assert len(sentences) > 100
    assert [key for key, text in sentences.items() if not re.search("[一-鿿]", text)] == []


def keys_defined_twice(package, lang):
    """Each such key, with the folders that define it."""
    folders = defaultdict(list)
    for file in sorted(package.rglob(f"{lang}.toml")):
        for key, _ in texts.entries(tomllib.loads(file.read_text("utf-8"))):
            folders[key].append(file.parent.relative_to(package).as_posix())
    return {key: names for key, names in folders.items() if len(names) > 1}


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_no_key_hides_another(lang):
    assert keys_defined_twice(Path(xlsxformer.__file__).parent, lang) == {}


def test_a_key_of_two_folders_is_found_however_it_is_written(tmp_path):
    files = {
        "sheets": '[stage.summary]\ntab = "Summary"\ntitle = "At a glance"',
        "features/tasks": '[stage]\nsummary.tab = "Pooling"',
    }
    for folder, content in files.items():
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "en.toml").write_text(content)
    assert keys_defined_twice(tmp_path, "en") == {"stage.summary.tab": ["features/tasks", "sheets"]}


@pytest.mark.parametrize("model", MODELS)
def test_every_block_and_axis_of_a_model_has_its_texts(model):
    """Also those that its sheets happen to have no room for."""
    lesson, _ = laid_out(model)
    for block in lesson.graph.blocks.values():
        assert lesson.title(block) and lesson.about(block)
        assert figures.shape_text(lesson, block, axes=True)


@pytest.mark.parametrize("lang", ["en", "zh"])
def test_the_longest_tab_of_the_largest_model_fits(lang):
    lesson = lesson_of(load_source("paper", {"layers": 2, "heads": 1, "steps": 0, "lang": lang}))
    kinds = [key.split(".")[1] for key in ENGLISH if re.fullmatch(r"stage\.\w+\.tab", key)]
    assert len(kinds) > 30
    for kind in kinds:
        stage = Stage("gradients", "grad", mirrors=Stage(kind, "dec", 64, "cross"))
        stage = Stage(kind, "tokens") if kind.startswith("tok_") else stage  # these have no layer
        assert len(f"9999 {lesson.tab_text(stage)}") <= 31, kind


@pytest.mark.parametrize(
    "equation, lowered",
    [
        ("Q = X·W_Q + b", ["Q"]),
        ("E · √d_model = W_embed[id]", ["model", "embed"]),
        ("tok_ids, max_tokens and in_text", []),
    ],
)
def test_only_symbols_get_subscripts(equation, lowered):
    runs = styles.equation_text(equation, styles.EQUATION).runs
    assert [run.text for run in runs if run.subscript] == lowered


def test_the_layout_spells_no_name_of_a_block_and_no_stack():
    graph = laid_out("translate")[0].graph
    known = {*graph.blocks, "enc", "dec", "gen", "grad", "tokens", "attn", "cross", "ffn"}
    for file in Path(styles.__file__).parent.glob("*.py"):
        nodes = ast.walk(ast.parse(file.read_text("utf-8")))
        assert not known & {x.value for x in nodes if isinstance(x, ast.Constant)}, file.name
