"""Writes moe.txt: sums, days and animals, from a small, model-written grammar.

The three subjects share no word, and each has facts of its own to remember. So there is work to
divide among experts.
"""

import random
from pathlib import Path

LINES = 3000
NUMBERS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight"]
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
ANIMALS = {
    "cats": ("fish", "meow"),
    "dogs": ("meat", "bark"),
    "cows": ("grass", "moo"),
    "birds": ("seeds", "sing"),
}


def sums(chance: random.Random) -> str:
    a, b = chance.randrange(5), chance.randrange(5)
    return f"{NUMBERS[a]} plus {NUMBERS[b]} is {NUMBERS[a + b]}"


def days(chance: random.Random) -> str:
    day, (word, step) = chance.randrange(7), chance.choice([("after", 1), ("before", -1)])
    return f"{word} {DAYS[day]} comes {DAYS[(day + step) % 7]}"


def animals(chance: random.Random) -> str:
    name, (food, sound) = chance.choice(list(ANIMALS.items()))
    return chance.choice([f"{name} eat {food}", f"{name} can {sound}"])


def corpus() -> str:
    chance = random.Random(0)
    lines = (chance.choices([sums, days, animals], k=chance.randint(1, 3)) for _ in range(LINES))
    return "".join(" and ".join(subject(chance) for subject in line) + "\n" for line in lines)


if __name__ == "__main__":
    Path(__file__).with_suffix(".txt").write_text(corpus(), "utf-8", newline="\n")
