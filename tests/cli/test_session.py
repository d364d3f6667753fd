"""`open_workbook`. What it calculates is checked by the reference, through `verify`."""

import re
import shutil
from zipfile import ZipFile

import numpy as np
import openpyxl
import pytest
from openpyxl.comments import Comment

from tests.support import edited, resave_in_openpyxl, rewrite
from xlsxformer import XlsxformerError, build_workbook, open_workbook, verify_workbook
from xlsxformer.build import find_source
from xlsxformer.engines import recalculate
from xlsxformer.engines.blockwise import Evaluator
from xlsxformer.engines.blockwise.calculation import Calculation
from xlsxformer.xlsx.read import open_book

pytestmark = pytest.mark.usefixtures("remembered_sheets", "shared_libreoffice")

PATTERN = "enc_1_attn_h1_pattern"


@pytest.fixture
def book(one_page):
    return open_workbook(one_page)


@pytest.fixture(scope="module")
def unchanged(one_page):
    return open_workbook(one_page)


def parts(path):
    with ZipFile(path) as package:
        return {name: package.read(name) for name in package.namelist()}


def assert_fresh(path):
    """Every formula's cached value is what it calculates, in labels and copies too."""
    saved = open_book(path)
    saved.load()
    formulas = [x for sheet in saved.sheets for x in saved.cells(sheet).formulas]
    saved.areas |= {str(x.area): x.area for x in formulas}
    fresh = recalculate(saved)
    for x in formulas:
        assert saved.read(x.area).tolist() == fresh[str(x.area)].tolist(), x.area


def test_an_edit_a_read_and_a_save(built, tmp_path):
    source = built("byhand", settings={"layout": "sheets"})
    book = open_workbook(source)
    book["in_text"] = "the dog says"
    assert book["out_text"] == "woof"
    before = book["out_logits"]
    book["w_dec_1_attn_k"] = doubled = 2 * book["w_dec_1_attn_k"]
    assert not np.allclose(book["out_logits"], before)

    path = book.save(tmp_path / "changed.xlsx")
    assert verify_workbook(path, trials=0).ok
    assert open_book(path).stored("w_dec_1_attn_k").tolist() == doubled.tolist()
    assert_fresh(path)
    old, new = parts(source), parts(path)
    assert list(old) == list(new)
    chart = openpyxl.load_workbook(path).worksheets[0]._charts[0].series[0]
    assert [point.v for point in chart.cat.strRef.strCache.pt] == [*book["pick_tokens"].flat]
    assert [float(point.v) for point in chart.val.numRef.numCache.pt] == [*book["pick_own"].flat]


def test_any_run_of_changes_gives_what_a_fresh_calculation_gives(book, one_page):
    random, given, fresh = np.random.default_rng(0), {}, Evaluator(open_book(one_page))
    names = [name for name in book if name in fresh.book.areas]
    settable = [x for x in names if x.startswith(("w_", "in_use_")) or x.endswith("attn_heads")]
    for turn in range(9):
        name = "in_text" if turn % 4 == 0 else str(random.choice(settable))
        text = "".join(random.choice([*"机器学习"], random.integers(1, 5)))
        numbers = random.integers(0, 2, np.shape(book[name])) / 1
        book[name] = given[name] = text if name == "in_text" else numbers
        expected = fresh.run(given)
        for read in names if turn % 3 == 2 else random.choice(names, 5):
            assert book.show(read).values.tolist() == expected[read].tolist(), (turn, read)


def test_a_change_recalculates_only_what_depends_on_it(book, monkeypatch):
    calculated, calculate = [], Calculation._calculate
    monkeypatch.setattr(
        Calculation, "_calculate", lambda self, x: (calculated.append(x.area), calculate(self, x))
    )
    book["w_out"] = book["w_out"] + 1
    book[PATTERN]
    assert calculated == []
    assert book.show("out_logits").area == calculated[0]


def test_an_edited_formula_counts(built, tmp_path):
    with edited(built("linear"), tmp_path / "mine.xlsx") as edit:
        edit.array_formula("out_probs", "=out_logits*2")
        edit.formula("w_out", "=1+1")
    book = open_workbook(tmp_path / "mine.xlsx")
    assert book["w_out"][0, 0] == 2
    book["w_out"] = np.ones_like(book["w_out"])
    assert book["out_probs"].tolist() == (2 * book["out_logits"]).tolist()
    saved = open_book(book.save(tmp_path / "new.xlsx"))
    assert not saved.has_formula("w_out").any()
    assert saved.formula_at("out_probs", 0, 0) == "=out_logits*2"


@pytest.mark.parametrize(
    ("name", "values", "words"),
    [
        ("w_ou", 1, "nearest is w_out"),
        ("w_out", [[1, 2]], "the values are 1×2"),
        ("w_out", 0, "Give one for each cell"),
        ("w_enc_embed", "a", "finite numbers"),
        ("in_use_mask", np.nan, "finite numbers"),
        ("in_use_mask", "off", "finite numbers"),
        ("in_text", b"bytes", "Give a str"),
        ("in_text", np.nan, "Give a str"),
        ("in_text", ["a", "b"], "is 1×1"),
        pytest.param("in_text", "a" * 40_000, "32,767", id="long"),
        ("out_probs", 1, "computed by formulas"),
        ("tok_vocab", "a", "a fixed table"),
    ],
)
def test_what_cannot_be_set(unchanged, name, values, words):
    with pytest.raises(XlsxformerError, match=words):
        unchanged[name] = values
    assert "0 changed" in repr(unchanged)


def test_arrays_are_copies(book):
    weights = book["W_out"]
    book["w_out"] = weights
    expected = weights.copy()
    weights[:] = book["w_out"][:] = 0
    assert book["w_out"].tolist() == expected.tolist()


@pytest.mark.parametrize("text", ["=1+1", " <a>&_x0041_\n", "", "007"])
def test_a_text_stays_text(built, tmp_path, text):
    book = open_workbook(built("linear"))
    book["in_target"] = text
    path = book.save(tmp_path / "new.xlsx")
    assert open_book(path).stored("in_target").item() == text == book["in_target"]
    assert_fresh(path)


def test_what_the_user_added_is_kept(built, tmp_path):
    def add(workbook):
        sheet = workbook.create_sheet("Mine")
        sheet["B2"], sheet["B3"], sheet["B4"] = "=SUM(in_vector)", "=_xlfn.LET(x,1,x)", "=1/0"
        sheet["B2"].comment = Comment("A total", "Test")
        sheet["C9"] = openpyxl.worksheet.formula.ArrayFormula("C9:C10", "=TRANSPOSE(in_vector)")

    book = open_workbook(resave_in_openpyxl(built("linear"), tmp_path / "mine.xlsx", add))
    book["in_vector"] = [6, 4]
    path = book.save(tmp_path / "new.xlsx")
    formulas, values = (openpyxl.load_workbook(path, data_only=x)["Mine"] for x in (False, True))
    assert formulas["B2"].comment.text == "A total" and "LET" in formulas["B3"].value
    assert [values[x].value for x in ("B2", "B3", "B4", "C10")] == [10, None, "#DIV/0!", 4]


def test_excels_list_of_formulas_is_dropped_with_its_links(built, tmp_path):
    path = shutil.copy(built("linear"), tmp_path / "mine.xlsx")
    link = '<Override PartName="/xl/calcChain.xml" ContentType="x"/></Types>'
    rewrite(path, "[Content_Types].xml", lambda xml: xml.replace("</Types>", link))
    with ZipFile(path, "a") as package:
        package.writestr("xl/calcChain.xml", "<calcChain/>")
    saved = parts(open_workbook(path).save(tmp_path / "new.xlsx"))
    assert "xl/calcChain.xml" not in saved and b"calcChain" not in saved["[Content_Types].xml"]


def test_a_save_that_would_lose_something_is_refused(built, tmp_path):
    area = open_book(built("linear")).area("in_vector")
    with edited(built("linear"), tmp_path / "mine.xlsx") as edit:
        edit.array_formula(str(area._replace(width=area.width + 1)), "=1+1")
    book = open_workbook(tmp_path / "mine.xlsx")
    book["in_vector"] = [6, 4]
    with pytest.raises(XlsxformerError, match="would be lost"):
        book.save(tmp_path / "new.xlsx")
    assert [path.name for path in tmp_path.iterdir()] == ["mine.xlsx"]


def test_only_force_replaces_someones_edits(built, tmp_path):
    path = shutil.copy(built("linear"), tmp_path / "mine.xlsx")
    book = open_workbook(path)
    for number in (1, 2):  # first as `build` wrote it, and then as this session did
        book["in_vector"] = [number] * 2
        book.save(path)
    other, before = open_workbook(built("linear")), path.read_bytes()
    with pytest.raises(XlsxformerError, match="force=True"):
        other.save(path)
    with pytest.raises(XlsxformerError, match="--force"):
        build_workbook("linear", path)
    assert path.read_bytes() == before and open_book(path).stored("in_vector").sum() == 4
    other.save(path, force=True)
    with pytest.raises(XlsxformerError, match="force=True"):
        book.save(path)
    with pytest.raises(XlsxformerError, match="it changed"):
        book.save(tmp_path / "elsewhere.xlsx")


def test_a_notebook_gets_a_labelled_table_with_text_as_text(built):
    book = open_workbook(built("walkthrough"))
    book["in_text"] = "机<器"
    shown = book.show(PATTERN)
    header, first = re.findall("<tr>(.*?)</tr>", shown._repr_html_())[:2]
    assert header.startswith("<th></th><th>机</th><th>&lt;</th><th>器</th>")
    assert first.startswith(f"<th>机</th><td>{book[PATTERN][0, 0]:.6g}</td>")


@pytest.mark.libreoffice
def test_libreoffice_before_and_after(saved_by_libreoffice, tmp_path):
    book = open_workbook(saved_by_libreoffice)
    book["in_text"], book["w_out"] = "学习", 2 * book["w_out"]
    path = book.save(tmp_path / "new.xlsx")
    assert_fresh(path)
    theirs = recalculate(open_book(path), "libreoffice")["out_logits"]
    np.testing.assert_allclose(theirs, book["out_logits"], rtol=1e-12)


def test_a_program_hands_over_weights(tmp_path):
    weights = {"w_out_bias": np.float32([9, 0, 0, 0])}
    built = build_workbook("linear", tmp_path / "a.xlsx", weights=weights)
    assert open_book(built.path).stored("w_out_bias").tolist() == [[9, 0, 0, 0]]
    assert built.remarks[0].endswith("as the source has them: w_out.")
    for wrong, words in [
        ({"w_ou": 1}, "nearest is w_out"),
        ({"w_out_bias": [[1]] * 4}, "Transpose"),
    ]:
        with pytest.raises(XlsxformerError, match=words):
            build_workbook("linear", tmp_path / "b.xlsx", weights=wrong)


def test_a_target_follows_the_answer_until_it_is_set_also_in_a_new_build(translator, tmp_path):
    book = open_workbook(translator)
    book["in_text"] = "我爱苹果"
    assert book["in_target"] == "I love apples"
    following, left_behind = find_source(book.save(tmp_path / "a.xlsx"), {}, "utf-8")
    assert not (following.own_target or following.remarks or left_behind)
    book["in_target"], book["in_text"] = "tea", "他爱我"
    assert (book["tgt_tokens"][0, 0], book["out_text"]) == ("tea", "he loves me")
    assert book.show(PATTERN).column_labels == [*"他爱我", ""]  # without their meanings
    assert not open_book(book.save(tmp_path / "a.xlsx")).has_formula("in_target").any()
