"""What history by entity costs, beside the same features in Polars and in River, and as entities keep coming.

python benchmarks/entities_speed.py [--rows N] [--entities N]
"""

import argparse
import math
import resource
import time
from datetime import timedelta

import numpy as np
import polars as pl
from timing import rates

from everlearn import Learner
from everlearn.features.entities.plan import DISTINCT_SPANS, ENTITY_SPANS, NUMBER_SPAN, SPANS
from everlearn.model import Model

KEYS = ["card", "shop"]


def payments(rows: int, cards: int, first_card: int = 0, first_row: int = 0) -> pl.DataFrame:
    """Ten a second. A card has fifty shops of its own; with as many cards as rows, each is new."""
    rng = np.random.default_rng(first_row)
    card = first_card + (np.arange(rows) if cards >= rows else rng.integers(cards, size=rows))
    table = {
        "ts": (1_700_000_000_000 + 100 * (first_row + np.arange(rows))).astype("datetime64[ms]"),
        "card": card,
        "shop": (7 * card + rng.integers(50, size=rows)) % 10_000,
        "amount": rng.lognormal(3, 1, rows),
    }
    return pl.DataFrame(table).with_columns(pl.col(KEYS).cast(pl.String) + "x")


def in_polars(table: pl.DataFrame) -> pl.DataFrame:
    """The same fading sums, gaps and ratios of each entity. It is spared the labels' means, and those of pairs."""

    def faded(values: pl.Expr, span: str) -> pl.Expr:
        return values.ewm_sum_by("ts", half_life=timedelta(seconds=SPANS[span] * math.log(2)))

    one, gap = pl.col("one"), pl.col("ts").diff().dt.total_milliseconds() / 1e3
    features = [gap, (gap.diff().abs() / (gap + gap.shift())).ewm_mean(alpha=0.25)]
    features += [faded(one, span) - 1 for span in ENTITY_SPANS]
    features += [faded((1 - (-pl.col("since") / SPANS[span]).exp()).fill_null(1), span) for span in DISTINCT_SPANS]
    features.append(pl.col("amount") / (faded(pl.col("amount"), NUMBER_SPAN) / faded(one, NUMBER_SPAN)).shift())
    table = table.with_columns(
        one=1.0, since=(pl.col("ts") - pl.col("ts").shift().over(KEYS)).dt.total_milliseconds() / 1e3
    )
    return table.select(own.over(key).alias(f"{key} {place}") for key in KEYS for place, own in enumerate(features))


def in_river(rows: list[dict]) -> int:
    """Only each entity's counts and usual amount, as River has no window of distinct values or of gaps."""
    from river import feature_extraction, stats, utils

    wanted = [*((stats.Sum, span) for span in ENTITY_SPANS), (stats.Mean, NUMBER_SPAN)]
    windows = [
        feature_extraction.Agg("amount", key, utils.TimeRolling(statistic, timedelta(seconds=SPANS[span])))
        for key in KEYS
        for statistic, span in wanted
    ]
    for row in rows:
        for own in windows:
            own.transform_one(row)
            own.learn_one(row, t=row["ts"])
    return len(rows)


def features_alone(table: pl.DataFrame) -> int:
    """`observe` without its sample of the traffic."""
    schema = Model(time="ts", entities=KEYS).schema
    return len(schema.observe(schema.encoder.as_table(table)).features)


def observed(table: pl.DataFrame, step: int) -> int:
    model = Learner(time="ts", entities=KEYS)
    for part in table.iter_slices(step):
        model.observe(part)
    return len(table)


def observed_one_by_one(rows: list[dict]) -> int:
    model = Learner(time="ts", entities=KEYS)
    for row in rows:
        model.observe([row])
    return len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--entities", type=int, default=10_000_000)
    args = parser.parse_args()

    model, step = Learner(time="ts", entities=KEYS), 100_000
    for tenth in range(10 if args.entities else 0):
        spent = 0.0
        for first in range(tenth * args.entities // 10, (tenth + 1) * args.entities // 10, step):
            rows, start = payments(step, step, first, first), time.perf_counter()
            model.observe(rows)
            spent += time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{first + step:12,} cards: {spent / args.entities * 1e7:.2f} µs a row, peak memory {peak:.0f} MB")

    table = payments(args.rows, 5_000)
    rows = table.head(100_000).to_dicts()  # enough that most rows meet an entity that River knows
    runs = {
        "the features alone": lambda: features_alone(table),
        "observe, at once": lambda: observed(table, len(table)),
        "observe, by 10,000": lambda: observed(table, 10_000),
        "observe, by 1": lambda: observed_one_by_one(rows[:2_500]),
        "Polars, at once": lambda: len(in_polars(table)),
        "River": lambda: in_river(rows),
    }
    found = rates(runs, rounds=3)
    for name, rate in found.items():
        ratios = "".join(f"  {rate / found[peer]:7.2f}x {peer[:6]}" for peer in ("Polars, at once", "River"))
        print(f"{name:22}{1e6 / rate:8.2f} µs a row{ratios}")


if __name__ == "__main__":
    main()
