"""Writes translate.tsv: every short sentence of a small, model-written grammar."""

import random
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

LONGEST = 10  # characters of Chinese, or words of English
REPEATS = 12  # of a word by itself, which would otherwise be lost among the sentences

Pair = tuple[str, str]


class Person(NamedTuple):
    chinese: str
    subject: str
    object: str
    be: str


PEOPLE = [
    Person("我", "I", "me", "am"),
    Person("你", "you", "you", "are"),
    Person("他", "he", "him", "is"),
    Person("她", "she", "her", "is"),
    Person("我们", "we", "us", "are"),
    Person("你们", "you", "you", "are"),
    Person("他们", "they", "them", "are"),
    Person("她们", "they", "them", "are"),
    Person("老师", "the teacher", "the teacher", "is"),
]
FEELINGS = [("爱", "love"), ("喜欢", "like")]
ACTIONS = {
    ("吃", "eat"): [("苹果", "apples"), ("米饭", "rice")],
    ("喝", "drink"): [("茶", "tea"), ("水", "water")],
    ("学习", "study"): [
        ("中文", "Chinese"),
        ("机器学习", "machine learning"),
        ("深度学习", "deep learning"),
    ],
}
THINGS = [thing for things in ACTIONS.values() for thing in things]
PLACES = [("在家", "at home"), ("在学校", "at school")]
NOTHING = ("", "")


def activities() -> Iterator[Pair]:
    """Chinese puts the place before the verb, and English after the object."""
    for (verb, things), place in product(ACTIONS.items(), [NOTHING, *PLACES]):
        # With no object, "drink at school" would speak of alcohol.
        for thing in things if verb[1] == "drink" and place != NOTHING else [NOTHING, *things]:
            yield place[0] + verb[0] + thing[0], f"{verb[1]} {thing[1]} {place[1]}"


def predicates(who: Person) -> Iterator[Pair]:
    yield from activities()
    # "I love me" would need "myself".
    speaks_of_self = {"我": ("我", "我们"), "你": ("你", "你们"), "老": ("老师",)}
    others = [p for p in PEOPLE if p.chinese not in speaks_of_self.get(who.chinese[0], ())]
    liked = [
        *THINGS,
        *((other.chinese, other.object) for other in others),
        *((chinese, f"to {english}") for chinese, english in activities()),
    ]
    for feeling, what in product(FEELINGS, liked):
        yield feeling[0] + what[0], f"{feeling[1]} {what[1]}"


def clauses(who: Person, denied: bool, asked: bool) -> Iterator[Pair]:
    """The English verb agrees with the subject, and a question moves its helper to the front."""
    singular = who.be == "is"

    def clause(helper: str, chinese: str, english: str) -> Pair:
        opening = f"{helper} {who.subject}" if asked else f"{who.subject} {helper}"
        return (
            who.chinese + "不" * denied + chinese + "吗" * asked,
            " ".join(f"{opening} {'not' * denied} {english}".split()),
        )

    for place in PLACES:
        yield clause(who.be, *place)
    for chinese, english in predicates(who):
        if denied or asked:
            yield clause("does" if singular else "do", chinese, english)
        else:
            verb, rest = english.split(" ", 1)
            agreeing = {"study": "studies"}.get(verb, f"{verb}s") if singular else verb
            yield clause("", chinese, f"{agreeing} {rest}")


def sentences() -> list[Pair]:
    return [
        (chinese, english)
        for who, denied, asked in product(PEOPLE, (False, True), (False, True))
        for chinese, english in clauses(who, denied, asked)
        if len(chinese) <= LONGEST and len(english.split()) <= LONGEST
    ]


def words() -> list[Pair]:
    return [*((p.chinese, p.subject) for p in PEOPLE), *FEELINGS, *ACTIONS, *THINGS, *PLACES]


def corpus() -> str:
    """People type a closing mark or leave it out, so some sentences have one. None comes twice."""
    chance, lines = random.Random(0), ["Chinese\tEnglish"]
    for chinese, english in sentences():
        marked = chance.random() < 0.3 and len(chinese) < LONGEST
        mark = "？" if chinese.endswith("吗") else "。"
        lines.append(f"{chinese}{mark * marked}\t{english}")
    lines += [f"{chinese}\t{english}" for chinese, english in words() * REPEATS]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".tsv").write_text(corpus(), "utf-8", newline="\n")
