"""How the default method's cost grows with rows, classes and columns, on synthetic data.

python benchmarks/growth.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from everlearn import Learner

PART = 20_000


def blobs(part: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Classes that lie about as far apart whatever their number and that of the columns."""
    centres, random = np.random.default_rng(0).normal(size=(classes, columns)), np.random.default_rng(part + 1)
    y = random.integers(classes, size=PART)
    return centres[y] + random.normal(0, 0.2 * columns**0.5, (PART, columns)), y


def report(title: str, model: Learner, parts: range, columns: int, classes: int) -> None:
    seconds = 0.0
    for part in parts:
        x, y = blobs(part, columns, classes)
        start = time.perf_counter()
        model.partial_fit(x, y)
        seconds += time.perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        size, accuracy = path.stat().st_size / 1e6, model.score(*blobs(parts.stop, columns, classes))
    print(f"{title:22}{1e6 * seconds / PART / len(parts):7.1f} µs a row {size:7.1f} MB  accuracy {accuracy:.1%}")


def main() -> None:
    Learner().fit(*blobs(0, 20, 5))
    model = Learner()
    for parts in range(5), range(5, 10), range(10, 95), range(95, 100):
        report(f"to row {PART * parts.stop:,}", model, parts, 20, 5)
    for classes in 50, 500:
        report(f"{classes} classes", Learner(), range(2), 20, classes)
    for columns in 100, 1_000:
        report(f"{columns:,} columns", Learner(), range(2), columns, 5)


if __name__ == "__main__":
    main()
