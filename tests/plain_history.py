"""History by entity as it is defined, with a join of every row to every other. It shares no code with the product."""

import numpy as np
import polars as pl

DAY = 86_400
SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": DAY, "week": 7 * DAY, "month": 30 * DAY, "year": 365 * DAY}


def plain_features(rows, label_name):
    """`rows` has ts in seconds, src, dst, port, bytes and label, and the calls at which each was `entered` and `told`.

    The entities are src and dst.
    """
    rows, found = rows.with_row_index("row"), {}
    ts, then = pl.col("ts"), pl.col("ts_then")
    came_first = (pl.col("entered_then") < pl.col("entered")) | (pl.col("row_then") < pl.col("row"))
    is_before = (then < ts) | ((then == ts) & came_first & (ts % 3_600 != 0))

    first = rows.filter(pl.col("told") == pl.col("told").min(), entered=pl.col("told"))["ts"]  # a lesson never observed
    delay = max(np.ptp(np.quantile(first, [0.01, 0.99])) / 4, 7 * DAY) if len(first) else np.inf
    is_first = pl.col("entered") == pl.col("told").min()
    has_arrived = (pl.col("told_then") < pl.col("entered")) | (is_first & (then + delay <= ts))

    def by_row(pairs, value):
        own = pairs.group_by("row").agg(value=value)
        return rows.select("row").join(own, on="row", how="left").sort("row")["value"].cast(pl.Float64).to_numpy()

    def fading(span, now=ts):
        return ((then - now) / SECONDS[span]).exp()

    for keys in ["src", "dst"], ["src", "port"], ["dst", "port"], ["src"], ["dst"]:
        known = rows.drop_nulls(["ts", *keys])
        pairs = known.join(known, on=keys, suffix="_then").filter(
            pl.col("entered_then") <= pl.col("entered"), is_before
        )
        own, none = "this " + " and ".join(keys), np.where(np.isin(rows["row"], known["row"]), 0, np.nan)

        def total(pairs, value, none=none):
            return np.nan_to_num(by_row(pairs, value.sum())) + none

        moments = pl.concat([pairs.select("row", at=then), known.select("row", at=ts)]).unique().sort("row", "at")
        gaps = moments.with_columns(gap=pl.col("at").diff().over("row")).drop_nulls()
        gap = pl.col("gap")
        steps = gaps.with_columns(step=(gap.diff().abs() / (gap + gap.shift())).over("row")).drop_nulls()
        found[f"seconds since the last row of {own}"] = by_row(gaps, gap.last())
        found[f"unevenness of the gaps between rows of {own}"] = by_row(
            steps, pl.col("step").ewm_mean(alpha=0.25).last()
        )
        for span in ["minute", "hour", "day"] if len(keys) > 1 else ["second", "minute", "hour", "day", "week"]:
            found[f"rows of {own} in the last {span}"] = total(pairs, fading(span))
        for other in [name for name in ("src", "dst", "port") if len(keys) == 1 and name not in keys]:
            latest = pairs.drop_nulls(f"{other}_then").group_by("row", "ts", f"{other}_then").agg(then.max())
            for span in "minute", "hour", "day":
                found[f"distinct {other} of {own} in the last {span}"] = total(latest, fading(span))
        if len(keys) == 1:
            usual = (pl.col("bytes_then").abs() * fading("month")).sum() / fading("month").sum()
            found[f"bytes over the usual of {own}"] = by_row(pairs.drop_nulls("bytes_then"), pl.first("bytes") / usual)
        for span in ["day", "week", "month", "year"] if "port" not in keys else []:
            told, weights = pairs.filter(has_arrived), fading(span, then.max())
            mean = (pl.col("label_then") * weights).sum() / weights.sum()
            found[f"{label_name} of {own} in its last labelled {span}"] = by_row(told, mean)
    return found
