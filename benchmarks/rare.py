"""Tables of traffic in which attacks are rare, for the benchmarks of work with few labels."""

from pathlib import Path

import numpy as np
import polars as pl

NORMAL = {
    "streams/unsw_nb15": "Normal",
    "streams/kdd99": "normal",
    "streams/cicids2017_week": "BENIGN",
    "streams/shuttle": "Rad Flow",
    "tables/luflow": "benign",
}
# These had no part in tuning.
OTHERS = {"streams/unsw_nb15_raw": "0", "tables/ctu_windows_hosts": "Benign", "streams/cicids2017_days": "BENIGN"}
ANOMALIES, MOST_NORMAL = 0.03, 40_000
_LEAKS = "day", "attack_cat"


def thinned(
    folder: Path, name: str, seed: int = 0, shuffle: bool = False, most: int = MOST_NORMAL
) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows in their order, and their labels, of which all but 3% are "normal"."""
    table, rng = pl.read_parquet(folder / f"{name}.parquet").drop(_LEAKS, strict=False), np.random.default_rng(seed)
    labels = table["label"].cast(pl.String).str.strip_suffix(".").replace((NORMAL | OTHERS)[name], "normal").to_numpy()
    normal = rng.permutation(np.flatnonzero(labels == "normal"))[:most]
    others = rng.permutation(np.flatnonzero(labels != "normal"))[: round(len(normal) * ANOMALIES / (1 - ANOMALIES))]
    rows = np.concatenate([normal, others])
    rows = rng.permutation(rows) if shuffle else np.sort(rows)
    return table.drop("label")[rows], labels[rows].astype(str)
