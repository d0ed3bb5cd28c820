"""TRIL3's speed: a forest step beside a vectorised PyTorch one, and the whole loop beside one built from libraries.

python benchmarks/tril3.py
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from river.preprocessing import StandardScaler
from timing import rates

from everlearn import Adam, Finetune, Learner, Neural, NeuralForest, Unscaled
from everlearn.methods.base import Layout
from everlearn.methods.presets import untrained

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from plain_ilvq import PlainIlvq

COLUMNS, TREES, DEPTH, STEP, BATCH = 68, 25, 5, 32, 64


class TorchForest:
    """All trees in one tensor."""

    def __init__(self) -> None:
        self.subsets = torch.stack([torch.randperm(COLUMNS)[: COLUMNS // 2] for _ in range(TREES)])
        shapes = (TREES, COLUMNS // 2, 2**DEPTH - 1), (TREES, 1, 2**DEPTH - 1), (TREES, 2**DEPTH, 2)
        self.weights, self.bias, self.leaves = ((0.1 * torch.randn(shape)).requires_grad_() for shape in shapes)
        self.optimizer = torch.optim.Adam([self.weights, self.bias, self.leaves], 0.01, eps=1e-7, fused=True)

    def learn(self, x: np.ndarray, y: np.ndarray) -> int:
        for rows, labels in zip(torch.tensor(x).float().split(STEP), torch.tensor(y).split(STEP), strict=True):
            left = torch.baddbmm(self.bias, rows[:, self.subsets].transpose(0, 1), self.weights).sigmoid()
            reach = torch.ones(TREES, len(rows), 1)
            for turns in left.split([2**level for level in range(DEPTH)], dim=2):
                taken = reach * turns
                reach = torch.cat([taken, reach - taken], dim=2)
            probabilities = torch.bmm(reach, self.leaves.softmax(dim=2)).mean(dim=0)
            self.optimizer.zero_grad()
            torch.nn.functional.nll_loss(probabilities.clamp_min(1e-7).log(), labels).backward()
            self.optimizer.step()
        return len(y)


def loop_from_libraries(frame: pd.DataFrame, y: np.ndarray) -> int:
    scaler, forest, random = StandardScaler(), TorchForest(), np.random.default_rng(0)
    ilvq = PlainIlvq(floor=untrained("tril3").strategy.ilvq.floor)
    for start in range(0, len(y), BATCH):
        rows, labels = frame[start : start + BATCH], y[start : start + BATCH]
        scaler.learn_many(rows)
        x = scaler.transform_many(rows).to_numpy()
        if ilvq.learn(x, labels):
            lacking = BATCH - np.bincount(labels, minlength=2)
            picks = np.concatenate([random.choice(np.flatnonzero(ilvq.labels == c), lacking[c]) for c in (0, 1)])
            order = random.permutation(2 * BATCH)
            forest.learn(np.r_[x, ilvq.positions[picks]][order], np.r_[labels, ilvq.labels[picks]][order])
    return len(y)


def main() -> None:
    random = np.random.default_rng(0)
    y = random.integers(2, size=100 * BATCH)
    x = random.normal(size=(len(y), 6)) @ random.normal(size=(6, COLUMNS)) + y[:, None] * random.normal(size=COLUMNS)
    x, frame = x / x.std(), pd.DataFrame(x)
    ours, theirs = Neural(Unscaled(), NeuralForest(), Finetune(), Adam(0.01, 1e-7), batch_size=STEP), TorchForest()
    ours.start(0, None)
    ours.grow(Layout(tuple(map(str, range(COLUMNS))), (False,) * COLUMNS, 2))
    contests = {
        "forest step": (lambda: ours.learn(x, y) or len(y), lambda: theirs.learn(x, y)),
        "whole loop": (lambda: Learner("tril3").fit(frame, y).model_.rows, lambda: loop_from_libraries(frame, y)),
    }
    for name, (own, peer) in contests.items():
        own_rate, peer_rate = rates({"everlearn": own, "peer": peer}).values()
        print(f"{name:12} everlearn {own_rate:9,.0f} rows/s  peer {peer_rate:8,.0f}  ratio {own_rate / peer_rate:.1f}")


if __name__ == "__main__":
    main()
