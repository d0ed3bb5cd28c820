"""Traffic of a few normal kinds, with a tight flood and a rarer, scattered attack in 3% of its rows."""

import numpy as np
import polars as pl


def day(seed, rows=3_000):
    """The rows, and their labels."""
    rng = np.random.default_rng(seed)
    labels = rng.choice(["normal", "flood", "probe"], rows, p=[0.97, 0.02, 0.01])
    kind, is_flood, is_probe = rng.integers(3, size=rows), labels == "flood", labels == "probe"
    packets = rng.lognormal(1 + kind, 0.6)
    size = rng.lognormal(6 - kind / 2, 0.3)
    table = {
        "packets": np.where(is_flood, 900, packets),
        "bytes": np.where(is_flood, 54_000, packets * size / np.where(is_probe, 30, 1)),
        "duration": np.where(is_flood, 0.01, rng.lognormal(kind, 1)),
        "noise": rng.normal(size=rows),
        "service": np.where(is_flood, "echo", np.take(["dns", "web", "mail"], kind)),
    }
    return pl.DataFrame(table), labels
