"""A large CSV shaped like a flow export, for the benchmarks that read files."""

from pathlib import Path

import numpy as np
import polars as pl

_PART = 50_000


def write_flows(path: Path, rows: int, columns: int = 80) -> Path:
    """Counts, rates, one category and a `Label` that the first two columns decide. About 370 bytes a row."""
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        for start in range(0, rows, _PART):
            x = rng.lognormal(3, 2, (min(_PART, rows - start), columns - 2))
            part = {f"c{j}": x[:, j].round(4) if j % 3 == 0 else x[:, j].astype(int) for j in range(columns - 2)}
            part["Protocol"] = rng.choice(["tcp", "udp", "icmp"], len(x))
            part["Label"] = np.where(x[:, 0] > 60, "DoS", np.where(x[:, 1] > 60, "PortScan", "BENIGN"))
            pl.DataFrame(part).write_csv(file, include_header=not start)
    return path
