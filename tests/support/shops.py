"""A made-up table of two numbers, a category and a target."""

import numpy as np
import polars as pl


def shops(seed: int, rows: int) -> pl.DataFrame:
    random = np.random.default_rng(seed)
    area, age = random.normal(60, 10, rows), random.uniform(0, 40, rows)
    town = random.choice(3, rows, p=[0.5, 0.3, 0.2])
    y = 20 + 2 * area - age / 4 + 5 * town + random.normal(size=rows)
    towns = np.array(["Bath", "Hull", "York"])[town]
    return pl.DataFrame({"area": area, "age": age, "town": towns, "y": y})


def as_csv(frame: pl.DataFrame) -> bytes:
    return frame.write_csv().encode()
