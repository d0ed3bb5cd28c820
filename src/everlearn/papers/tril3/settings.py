"""The paper's method and baselines. What it leaves unstated follows the Keras example that it names."""

from dataclasses import dataclass

import numpy as np

from everlearn.methods.memory.ilvq import Ilvq
from everlearn.methods.neural.adam import Adam
from everlearn.methods.neural.forest import NeuralForest
from everlearn.methods.neural.loop import Neural
from everlearn.methods.neural.mlp import MLP
from everlearn.methods.neural.normalizers import Standardizer
from everlearn.methods.neural.strategies import Finetune, Prototypes, Replay
from everlearn.methods.presets import untrained
from everlearn.papers.data.dataset import Dataset

BATCH = 64
HALF, MOSTLY, NAIVE, REPLAY, OFFLINE = "50% real", "75% real", "100% real", "Replay MLP", "Offline forest"
ROOMY, PRESET, BALANCED = "50% real, floor 400", "tril3 preset", "Replay MLP, balanced"


@dataclass
class NewRowsStandardizer(Standardizer):
    """Counts each row once, however often it is replayed or gone over."""

    def observe_experience(self, x: np.ndarray) -> None:
        super().observe_batch(x)

    def observe_batch(self, x: np.ndarray) -> None:
        pass


@dataclass
class Momentum(Adam):
    """SGD with momentum, in Adam's place."""

    momentum: float = 0.95

    def step(self, theta: np.ndarray, gradient: np.ndarray) -> None:
        self.steps_ += 1
        velocity = self.moments_[0]
        velocity *= self.momentum
        velocity += gradient
        theta -= self.rate * velocity


def tril3(real_share: float, floor: int = 5) -> Neural:
    """The method as published. A class keeps at least `floor` prototypes; the paper has no such rule."""
    strategy = Prototypes(real_share, ilvq=Ilvq(max_age=400, period=150, floor=floor))
    return Neural(Standardizer(robust=False), NeuralForest(), strategy, Adam(0.01, 1e-7), BATCH)


def methods(data: Dataset) -> dict[str, Neural]:
    """The columns of Table IV, then more prototypes, everlearn's preset, and a buffer that balances classes."""
    once, preset = NewRowsStandardizer(robust=False), untrained("tril3")
    assert isinstance(preset, Neural)
    return {
        HALF: tril3(0.5),
        MOSTLY: tril3(0.75),
        NAIVE: tril3(1.0),
        REPLAY: Neural(once, MLP(1, 128), Replay(200, BATCH, balanced=False), Momentum(0.02), BATCH),
        OFFLINE: Neural(once, NeuralForest(), Finetune(), Adam(0.01, 1e-7), 265, 10, experience_rows=len(data.y)),
        ROOMY: tril3(0.5, floor=400),
        PRESET: preset,
        BALANCED: Neural(once, MLP(1, 128), Replay(200, BATCH, balanced=True), Momentum(0.02), BATCH),
    }
