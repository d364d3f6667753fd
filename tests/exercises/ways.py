"""Ways to write each default exercise, as students of Excel 365 and Google Sheets would.

They are model-written. In a way, `{a}` and `{b}` are the operands' names. One that starts with
`each:` goes into every cell, where `{i}` and `{j}` are its row and column from 1, `{a_cell}` and
`{b_cell}` the operands' cells in that place, `{a_row}` and `{b_col}` their row and column, and
`{a_whole}` and `{a_line}` the sheet's column and row that hold `{a_cell}`.
"""

import re

import numpy as np

from tests.exercises.students import student
from xlsxformer.features.exercises.judging import mark_file
from xlsxformer.xlsx.read import Area

ROW_SUM = "LAMBDA(r,SUM(r))"


def product(wrong=False):
    """A product of matrices. The wrong ones are the same, with a slip."""
    b = "({b}+1)" if wrong else "{b}"
    slip = "+0.001" if wrong else ""
    return [
        f"MMULT({{a}},{b})",
        f"TRANSPOSE(MMULT(TRANSPOSE({b}),TRANSPOSE({{a}})))",
        f"_xlfn.LET(_xlpm.x,{{a}},_xlpm.w,{b},MMULT(_xlpm.x,_xlpm.w))",
        f"LET(X,{{a}},w,{b},MMULT(x,W))",
        f"LAMBDA(x,w,MMULT(x,w))({{a}},{b})",
        f"LET(times,LAMBDA(x,w,MMULT(x,w)),times({{a}},{b}))",
        f"named_product({{a}},{b})",
        f"MMULT(OFFSET({{a}},0,0),{b})",
        f'MMULT(INDIRECT("{{a}}"),{b})',
        f"ARRAYFORMULA(MMULT({{a}},{b}))",
        "MAKEARRAY(ROWS({a}),COLUMNS({b}),LAMBDA(i,j,"
        f"SUMPRODUCT(INDEX({{a}},i,0),TRANSPOSE(INDEX({b},0,j)))))",
        "MAKEARRAY(ROWS({a}),COLUMNS({b}),LAMBDA(i,j,"
        f"MMULT(CHOOSEROWS({{a}},i),CHOOSECOLS({b},j))))",
        f"REDUCE(0,SEQUENCE(COLUMNS({{a}})),LAMBDA(s,k,s+INDEX({{a}},0,k)*INDEX({b},k,0)))",
        "DROP(REDUCE(0,SEQUENCE(ROWS({a})),LAMBDA(s,i,"
        f"VSTACK(s,MMULT(CHOOSEROWS({{a}},i),{b})))),1)",
        "each:MMULT({a_row},{b_col})" + slip,
        "each:SUMPRODUCT({a_row},TRANSPOSE({b_col}))" + slip,
        "each:INDEX(MMULT({a},{b}),{i},{j})" + slip,
        "each:SUMPRODUCT(OFFSET({a},{i}-1,0,1),TRANSPOSE(OFFSET({b},0,{j}-1,ROWS({b}),1)))" + slip,
        "google:LET(x,{a},MMULT(x,{b}))" + slip,
    ]


def pairwise(sign, google):
    return [
        f"{{a}}{sign}{{b}}",
        f"ARRAYFORMULA({{a}}{sign}{{b}})",
        f"{google}({{a}},{{b}})",
        f"LET(sum,{{b}},{{a}}{sign}sum)",
        f"MAP({{a}},{{b}}+0*{{a}},LAMBDA(x,y,x{sign}y))",
        f"WRAPROWS(TOCOL({{a}}{sign}{{b}}),COLUMNS({{a}}))",
        f"INDEX({{a}},SEQUENCE(ROWS({{a}})),SEQUENCE(1,COLUMNS({{a}}))){sign}{{b}}",
        f"named_a{sign}{{b}}",
        f"ROUND(LET(x,{{a}},x{sign}{{b}}),12)",
        f"each:{{a_cell}}{sign}{{b_cell}}",
        f"each:INDEX({{a_whole}},ROW({{a_cell}})){sign}{{b_cell}}",
        f"each:INDEX({{a_line}},COLUMN({{a_cell}})){sign}{{b_cell}}",
        f"each:OFFSET({{a_corner}},ROW({{a_cell}})-1,COLUMN({{a_cell}})-1){sign}{{b_cell}}",
        f'each:AVERAGEIF({{a_cell}},"<>"){sign}{{b_cell}}',
        f"each:google:{google}({{a_cell}},{{b_cell}})",
        f"google:ARRAYFORMULA({{a}}{sign}{{b}})",
    ]


def exponential(sign):
    return [
        f"EXP({{a}}{sign}{{b}})",
        f"POWER(EXP(1),{{a}}{sign}{{b}})",
        f"EXP({{a}}{sign}BYROW({{a}},LAMBDA(r,MAX(r))))",
        f"EXP({{a}}{sign}_xlfn.BYROW({{a}},_xleta.MAX))",
        f"MAP({{a}}{sign}{{b}},LAMBDA(x,EXP(x)))",
        f"MAP({{a}}{sign}{{b}},EXP)",
        f"MAKEARRAY(ROWS({{a}}),COLUMNS({{a}}),LAMBDA(i,j,EXP(INDEX({{a}},i,j){sign}INDEX({{b}},i))))",
        f"each:EXP({{a_cell}}{sign}MAX({{a_row}}))",
        f"each:EXP({{a_cell}}{sign}LARGE({{a_row}},1))",
    ]


def total(a="{a}", row="{a_row}"):
    return [
        f"BYROW({a},{ROW_SUM})",
        f"_xlfn.BYROW({a},_xlfn.LAMBDA(_xlpm.r,SUM(_xlpm.r)))",
        f"_xlfn.BYROW({a},_xleta.SUM)",
        f"BYROW({a},SUM)",
        f"BYROW({a},named_total)",
        f"BYROW({a},LAMBDA(r,AVERAGE(r)*COUNT(r)))",
        f"BYROW({a},LAMBDA(r,MMULT(r,SEQUENCE(COLUMNS(r),1,1,0))))",
        f"BYROW({a},LAMBDA(r,REDUCE(0,r,LAMBDA(s,x,s+x))))",
        f"BYROW({a},LAMBDA(r,TAKE(SCAN(0,r,LAMBDA(s,x,s+x)),1,-1)))",
        f"TRANSPOSE(BYCOL(TRANSPOSE({a}),{ROW_SUM}))",
        f"MMULT({a},TRANSPOSE(COLUMN({{a}})^0))",
        f"MMULT({a},SEQUENCE(COLUMNS({{a}}),1,1,0))",
        f"google:BYROW({a},{ROW_SUM})",
        f"each:SUM({row})",
        f"each:SUM(INDEX({a},{{i}},0))",
        f"each:SUM(CHOOSEROWS({a},{{i}}))",
        f"each:SUBTOTAL(9,{row})",
        f'each:SUMIF({row},"<>")',
        f'each:AVERAGEIF({row},"<>")*COLUMNS({{a}})',
    ]


def softmax(by):
    return [
        f"{{a}}/{by}({{a}},{ROW_SUM})",
        f"LET(e,{{a}},s,{by}(e,{ROW_SUM}),e/s)",
        f"google:ARRAYFORMULA({{a}}/{by}({{a}},{ROW_SUM}))",
    ]


_A = "dec_1_attn"
_H = f"{_A}_h1"
_H2 = f"{_A}_h2"
# For each family: its blocks with their operands, the right ways and the wrong ways.
FAMILIES = [
    (
        {
            f"{_A}_q": ("dec_in", f"w_{_A}_q"),
            f"{_H}_scores": (f"{_H}_q", f"{_H}_kt"),
            f"{_H}_z": (f"{_H}_pattern", f"{_H}_v"),
            "out_logits": ("dec_out", "w_out"),
        },
        product(),
        product(wrong=True),
    ),
    (
        {f"{x}_scaled": (f"{x}_scores", "attn_divisor") for x in (_H, _H2)},
        pairwise("/", "DIVIDE"),
        pairwise("*", "MULTIPLY"),
    ),
    (
        {f"{x}_exp": (f"{x}_masked", f"{x}_max") for x in (_H, _H2)},
        exponential("-"),
        exponential("+"),
    ),
    (
        {f"{x}_sum": (f"{x}_exp", f"{x}_exp") for x in (_H, _H2, "out")},
        total(),
        total("TRANSPOSE({a})", "{b_col}"),
    ),
    (
        {
            f"{_H}_pattern": (f"{_H}_exp", f"{_H}_sum"),
            f"{_H2}_pattern": (f"{_H2}_exp", f"{_H2}_sum"),
            "out_probs": ("out_exp", "out_sum"),
        },
        pairwise("/", "DIVIDE") + softmax("BYROW"),
        pairwise("*", "MULTIPLY") + softmax("BYCOL"),
    ),
    (
        {f"{_A}_add": ("dec_in", f"{_A}_out"), "dec_1_ffn_add": (f"{_A}_add", "dec_1_ffn_out")},
        pairwise("+", "ADD"),
        pairwise("-", "MINUS"),
    ),
]
OPERANDS = {name: operands for blocks, _, _ in FAMILIES for name, operands in blocks.items()}
SETTINGS = {"heads": 2, "steps": 0, "exercise": list(OPERANDS)}  # for the template byhand


def misjudged(exercise, path, ways, verdict):
    """Write a way into each block, and list the marks that have another verdict."""
    with student(exercise, path) as edit:
        edit.define("named_product", "_xlfn.LAMBDA(_xlpm.x,_xlpm.w,MMULT(_xlpm.x,_xlpm.w))")
        edit.define("named_total", "_xlfn.LAMBDA(_xlpm.r,SUM(_xlpm.r))")
        for name, way in ways.items():
            write(edit, name, way)
    marks = {mark.block: mark for mark in mark_file(path).marks}
    return [f"{marks[name]} {way}" for name, way in ways.items() if marks[name].verdict != verdict]


def wrapped(formula):
    """As Google Sheets exports it, in pieces."""
    pieces = (piece.replace('"', '""') for piece in re.findall(".{1,30}", formula))
    return 'IFERROR(__xludf.DUMMYFUNCTION("{}"),0.5)'.format('"&"'.join(pieces))


def places(book, a, b, r, c):
    x, y = book.areas[a], book.areas[b]
    here = x.at(min(r, x.height - 1), min(c, x.width - 1))
    sheet, column = here.address().split("!")[0], here.cell().rstrip("0123456789")
    return {
        "a": a,
        "b": b,
        "i": r + 1,
        "j": c + 1,
        "a_cell": here,
        "b_cell": y.at(min(r, y.height - 1), min(c, y.width - 1)),
        "a_row": Area(x.sheet, x.row + r, x.col, 1, x.width),
        "b_col": Area(y.sheet, y.row, y.col + c, y.height, 1),
        "a_whole": f"{sheet}!{column}:{column}",
        "a_line": f"{sheet}!{here.row}:{here.row}",
        "a_corner": f"{sheet}!$A$1",
    }


def write(edit, name, way):
    a, b = OPERANDS[name]
    each, google = way.startswith("each:"), "google:" in way
    way = way.rpartition("each:")[2].removeprefix("google:").replace("named_a", f"my_{name}")
    edit.define(f"my_{name}", f"1*{a}")
    for r, c in np.ndindex(edit.book.areas[name].shape):
        formula = way.format(**places(edit.book, a, b, r, c))
        if google:
            formula = wrapped(formula if each or (r, c) == (0, 0) else '"COMPUTED_VALUE"')
        elif not each:
            return edit.array_formula(name, formula)
        edit.formula(name, formula, r, c)
