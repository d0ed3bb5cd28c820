"""The paper's settings. For a sample, chunk, batch and buffer shrink with it, so a run takes as many steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from everlearn.errors import EverlearnError
from everlearn.methods.neural.adam import Adam
from everlearn.methods.neural.loop import Neural
from everlearn.methods.neural.mlp import MLP
from everlearn.methods.neural.normalizers import Clean, ContinualNorm, Global, Local, Normalizer, Unscaled
from everlearn.methods.neural.strategies import AGem, Ewc, Finetune, Replay, Strategy
from everlearn.papers.data.dataset import Dataset
from everlearn.papers.data.intrusions import CICIDS_WEEK, UNSW

CHUNK, BATCH, EPOCHS, ETA = 500_000, 20_000, 20, 0.99
RATES = {UNSW.name: 1e-3, CICIDS_WEEK.name: 5e-4}
NORMALIZERS = ("none", "global", "local", "CN", "CLeAN")
REALISTIC = ("local", "CN", "CLeAN")
STRATEGIES = ("finetune", "replay", "A-GEM", "EWC")
FAST = "eta 0.8"
# Each is run with replay. The paper's Algorithm 1 moves the range once an experience, its code once a batch.
VARIANTS = {
    FAST: Clean(0.8, cold_start=True, robust=False),
    "eta 0.9": Clean(0.9, cold_start=True, robust=False),
    "eta 0.99 (the paper's)": Clean(ETA, cold_start=True, robust=False),
    "eta 0.999": Clean(0.999, cold_start=True, robust=False),
    "eta 0.99, once an experience": Clean(ETA, cold_start=True, per_experience=True, robust=False),
    "eta 0.99, first batch sets the range": Clean(ETA, robust=False),
}


@dataclass
class WatchedAdam(Adam):
    """Calls `watch` after every step, which lets the protocol score each epoch from outside the training loop."""

    def start(self) -> None:
        super().start()
        self.watch: Callable[[], None] = lambda: None

    def step(self, theta: np.ndarray, gradient: np.ndarray) -> None:
        super().step(theta, gradient)
        self.watch()


def scaled(rows: int, data: Dataset) -> int:
    """A number of rows of the paper's, for this data set."""
    return math.ceil(rows * data.share) if data.is_sample else rows


def experiences(data: Dataset) -> list[np.ndarray]:
    """The row numbers of each experience: a weekday if there are any, else a chunk in file order."""
    rows, chunk = np.arange(len(data.y)), scaled(CHUNK, data)
    parts = np.split(rows, rows[chunk::chunk]) if data.days is None else [rows[data.days == d] for d in range(5)]
    if min(map(len, parts)) < 2:
        raise EverlearnError(f"{data.origin}: the experiences have {list(map(len, parts))} rows, but each needs two.")
    return parts


def methods(data: Dataset, epochs: int = EPOCHS) -> dict[tuple[str, str], Neural]:
    """Every normaliser with every strategy, and each variant of CLeAN with replay."""
    batch, buffer, largest = scaled(BATCH, data), scaled(CHUNK, data), max(map(len, experiences(data)))
    bounds = dict(zip(data.layout.names, zip(data.x.min(0), data.x.max(0), strict=True), strict=True))
    paper = Clean(ETA, cold_start=True, robust=False)
    normalizers = Unscaled(), Global(bounds), Local(robust=False), ContinualNorm(0.1, robust=False), paper
    replay = Replay(buffer, batch, balanced=False)
    strategies = Finetune(), replay, AGem(buffer, batch, balanced=False), Ewc(Finetune(), strength=1.0)

    def method(normalizer: Normalizer, strategy: Strategy) -> Neural:
        return Neural(normalizer, MLP(4, 128, 0.5), strategy, WatchedAdam(RATES[data.name]), batch, epochs, largest)

    grid = {
        (scaling, training): method(normalizer, strategy)
        for scaling, normalizer in zip(NORMALIZERS, normalizers, strict=True)
        for training, strategy in zip(STRATEGIES, strategies, strict=True)
    }
    return grid | {(name, "replay"): method(own, replay) for name, own in VARIANTS.items()}
