"""A small table with a category, a number and a date, and several targets."""

import random

import polars as pl

# The code decides the price, and would be lost if 1.10 were read as a number.
PRICES = {"1.10": 10, "1.1": 50, "B-7": 90}
LABELS = {"1.10": "=low", "1.1": "-5", "B-7": "high"}
ROWS = [
    {"id": 1, "code": "1.10", "mass": 1.234, "day": "2024-04-03"},
    {"id": 2, "code": "1.1", "mass": None, "day": "2024-06-05"},
]
FRAME = pl.DataFrame(ROWS)
AS_TRAINED = "code;mass;day\n1.10;1,234;03/04/2024\n1.1;;05/06/2024\n"


def parcels():
    rng, lines = random.Random(0), ["code;mass;day;price;weight;label;dear"]
    for _ in range(400):
        code, mass, month = rng.choice(list(PRICES)), rng.uniform(0, 5), rng.randrange(1, 13)
        price, day = PRICES[code] + mass + month / 4, f"{rng.randrange(1, 29)}/{month}/2024"
        numbers = [f"{number:.2f}".replace(".", ",") for number in (mass, price, 2 * mass)]
        lines.append(
            ";".join([code, numbers[0], day, *numbers[1:], LABELS[code], str(code != "1.10")])
        )
    return "\n".join(lines)
