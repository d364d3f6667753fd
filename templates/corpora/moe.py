"""Writes moe.txt: sentences drawn from a small, model-written grammar.

Numbers, colours, animals and verbs each call for another kind of word next. That is work to
divide among experts.
"""

import random
from pathlib import Path

LINES = 3000
NUMBERS = ["one", "two", "three", "four", "five"]
COLOURS = ["black", "white", "brown", "grey"]
ANIMALS = ["cat", "dog", "bird", "horse"]
VERBS = ["see", "hear", "chase", "follow"]


def phrase(chance: random.Random) -> list[str]:
    number = chance.choice(["one", *NUMBERS])
    return [number, chance.choice(COLOURS), chance.choice(ANIMALS) + "s" * (number != "one")]


def sentence(chance: random.Random) -> str:
    subject = phrase(chance)
    verb = chance.choice(VERBS) + "s" * (subject[0] == "one")
    return " ".join([*subject, verb, *phrase(chance)])


def corpus() -> str:
    chance = random.Random(0)
    return "".join(sentence(chance) + "\n" for _ in range(LINES))


if __name__ == "__main__":
    Path(__file__).with_suffix(".txt").write_text(corpus(), "utf-8", newline="\n")
