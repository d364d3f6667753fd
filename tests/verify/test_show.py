"""`show` lists blocks, and prints one as the sheet would show it after a recalculation."""

import json

import numpy as np
import pytest

from tests.support import edited, make_workbook, resave_in_openpyxl
from xlsxformer.errors import XlsxformerError
from xlsxformer.show import list_blocks, show_block


def test_the_list_starts_at_the_front_sheet_and_has_only_blocks(built):
    listing = list_blocks(built("walkthrough"))
    assert next(iter(listing.areas)) == "in_text"
    assert listing.areas["enc_1_attn_q"].shape == (4, 6)
    assert not {"nav_map", "spec_table"} & listing.areas.keys()
    assert len(str(listing).splitlines()) == len(listing.as_json()) + 1


def test_a_block_has_its_labels_and_its_values(built):
    shown = show_block(built("linear"), "OUT_LOGITS")
    assert shown.column_labels == ["我", "爱", "苹果", "<end>"]
    assert json.loads(json.dumps(shown.as_json()))["values"] == [[1.25, 1.75, -1.25, 1.0]]
    assert str(shown).splitlines()[-2:] == [
        "    我    爱   苹果  <end>",
        "  1.25  1.75  -1.25      1",
    ]


def test_stale_and_absent_cached_values_are_recalculated(built, tmp_path):
    with edited(built("byhand"), tmp_path / "stale.xlsx") as edit:
        edit.type("in_text", "says the dog")
    bare = resave_in_openpyxl(tmp_path / "stale.xlsx", tmp_path / "bare.xlsx")
    for path in (tmp_path / "stale.xlsx", bare):
        shown = show_block(path, "dec_ids")
        assert shown.row_labels == ["says", "the", "dog"]
        assert shown.values[:, 0].tolist() == [3, 0, 2]


def test_labels_are_found_past_a_neighbour_and_an_inserted_column(tmp_path):
    cells = {"A2": [["x", None, 1, 3], ["y\n", None, 2, 4]]}
    path = make_workbook(tmp_path / "t.xlsx", cells, {"left": "C2:C3", "right": "D2:D3"})
    assert show_block(path, "right").row_labels == ["x", "y\\n"]


def test_a_large_block_is_abridged_in_print_only(tmp_path):
    cells = {"B2": np.arange(3000).reshape(100, 30).tolist()}
    shown = show_block(make_workbook(tmp_path / "t.xlsx", cells, {"big": "B2:AE101"}), "big")
    lines = str(shown).splitlines()
    assert shown.values.shape == (100, 30)
    assert len(lines) < 30 and "…" in lines
    assert lines[-1].split()[-4:] == ["…", "2997", "2998", "2999"]


def test_a_typo_gets_the_nearest_name(built):
    with pytest.raises(XlsxformerError, match="nearest is enc_1_attn_h1_pattern"):
        show_block(built("walkthrough"), "enc_1_attn_h1_patern")
