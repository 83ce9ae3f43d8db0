"""Writes flats.csv, a made-up table of flats and their monthly rents."""

import csv
import random
from pathlib import Path

ROWS = 400
RENT_PER_SQUARE_METRE = {"north": 11.0, "south": 13.5, "centre": 18.0}


def flat(rng: random.Random) -> dict[str, object]:
    district = rng.choice(list(RENT_PER_SQUARE_METRE))
    rooms = rng.randint(1, 5)
    area = round(12 + rooms * rng.uniform(15, 26), 1)
    year_built = rng.randint(1900, 2024)
    has_balcony = rng.random() < (0.8 if year_built > 1960 else 0.2)
    # Old and new buildings both cost more than those in between, which a straight line misses.
    age_factor = 1 + 0.25 * ((year_built - 1965) / 60) ** 2
    rent = 120 + area * RENT_PER_SQUARE_METRE[district] * age_factor + 70 * has_balcony
    return {
        "district": district,
        "area": area,
        "rooms": rooms,
        "year_built": year_built if rng.random() > 0.06 else "",
        "balcony": "yes" if has_balcony else "no",
        "rent": round(rent * rng.gauss(1, 0.04)),
    }


def main() -> None:
    rng = random.Random(0)
    flats = [flat(rng) for _ in range(ROWS)]
    with Path(__file__).with_name("flats.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(flats[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(flats)


if __name__ == "__main__":
    main()
