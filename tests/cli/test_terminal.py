from xlsxformer.terminal import table


def test_a_table_lines_up_chinese_and_leaves_text_as_it_is():
    rows = [["苹果", "007"], [" the", "1e3"], ["e\u0301", "1.50"], ["…"]]
    assert table(rows, flush_left=1).splitlines() == [
        "苹果   007",
        " the   1e3",
        "e\u0301     1.50",
        "…",
    ]
