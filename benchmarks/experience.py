"""One full-size experience of the CLeAN paper on generated rows: 450,000 training rows of 68 columns, 20 epochs.

python benchmarks/experience.py [--rows N] [--epochs N]

The settings are those of `everlearn reproduce clean`. A first experience of one epoch fills the buffer and is not
timed. Reading the files and scoring the test sets are left out.
"""

import argparse
import time

import numpy as np

from everlearn.papers.clean import settings
from everlearn.papers.data.dataset import Dataset
from everlearn.papers.data.intrusions import CICIDS_WEEK

COLUMNS = 68


def generated(rows: int) -> Dataset:
    """Heavy-tailed columns of many scales, like flow statistics, and a label that depends on a few."""
    random = np.random.default_rng(0)
    hidden = random.standard_normal((rows, COLUMNS))
    y = (hidden[:, :4].sum(axis=1) > 1.7).astype(np.int64)
    return Dataset(CICIDS_WEEK.name, np.exp(hidden) * np.logspace(0, 6, COLUMNS), y, None, "generated", rows)


def seconds(data: Dataset, strategy: str, epochs: int) -> float:
    method = settings.methods(data, epochs=1)["CLeAN", strategy]
    method.start(0, None)
    method.grow(data.layout)
    for passes in (1, epochs):
        method.epochs, start = passes, time.perf_counter()
        method.learn(data.x, data.y)
        method.flush()
    return time.perf_counter() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=settings.CHUNK * 9 // 10)
    parser.add_argument("--epochs", type=int, default=settings.EPOCHS)
    arguments = parser.parse_args()
    data = generated(arguments.rows)
    for strategy in settings.STRATEGIES:
        spent = seconds(data, strategy, arguments.epochs)
        print(
            f"CLeAN + {strategy:<9}{spent:7.1f} s {arguments.rows * arguments.epochs / spent:12,.0f} new rows a second"
        )
