"""Writes gpt.txt: sentences drawn from a small, model-written grammar.

How a sentence ends depends on an animal named several words earlier, which attention must find.
"""

import random
from pathlib import Path
from typing import NamedTuple

LINES = 3000


class Animal(NamedTuple):
    name: str
    food: str
    drink: str
    place: str
    escapes: tuple[str, str]  # as one does, and as several do


ANIMALS = [
    Animal("cat", "fish", "milk", "mat", ("runs", "run")),
    Animal("dog", "meat", "water", "rug", ("runs", "run")),
    Animal("bird", "seeds", "water", "branch", ("flies", "fly")),
]


def noun_phrase(chance: random.Random, animal: Animal, several: bool) -> str:
    adjective = chance.choice(["", "", "small", "old", "black"])
    article = "the" if several or adjective == "old" else chance.choice(["the", "the", "a"])
    return " ".join(filter(None, [article, adjective, animal.name + "s" * several]))


def clause(chance: random.Random) -> str:
    animal, other = chance.sample(ANIMALS, 2)
    several, others = chance.random() < 0.4, chance.random() < 0.4
    be, they, s = ("are", "they", "") if several else ("is", "it", "s")
    chased = noun_phrase(chance, other, others)
    escape = f"the {other.name}{'s' * others} {other.escapes[others]} away"
    endings = [
        f"sat on the {animal.place}",
        f"{be} hungry so {they} eat{s} {animal.food}",
        f"{be} thirsty so {they} drink{s} {animal.drink}",
        f"{be} tired so {they} sleep{s} on the {animal.place}",
        f"chase{s} {chased} so {escape}",
    ]
    return f"{noun_phrase(chance, animal, several)} {chance.choice(endings)}"


def corpus() -> str:
    chance = random.Random(0)
    counts = chance.choices([1, 2], weights=[3, 2], k=LINES)
    return "".join(" and ".join(clause(chance) for _ in range(n)) + "\n" for n in counts)


if __name__ == "__main__":
    Path(__file__).with_suffix(".txt").write_text(corpus(), "utf-8", newline="\n")
