"""A new strategy: rehearse the remembered rows that the network now does worst on."""

from dataclasses import dataclass

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from everlearn import Finetune, Learner, Neural, Replay


@dataclass
class HardReplay(Replay):
    """Of `draws` remembered rows, add the `hardest` to each batch."""

    hardest: int = 32

    def gradients(self, loop, x, y):
        old_x, old_y = self.reservoir.sample(self.draws, self.rng_)
        if len(old_y):
            confidence = loop.scores(old_x)[np.arange(len(old_y)), old_y]
            worst = confidence.argsort()[: self.hardest]
            x, y = np.concatenate([x, old_x[worst]]), np.concatenate([y, old_y[worst]])
        loop.normalizer.observe_batch(x)
        yield loop.gradient(x, y)


x, test_x, y, test_y = train_test_split(*load_digits(return_X_y=True), random_state=0)
order = np.argsort(y // 2, kind="stable")  # the digits arrive in pairs, and no pair returns
for strategy in Finetune(), HardReplay():
    model = Learner(Neural(strategy=strategy)).fit(x[order], y[order])
    print(f"{type(strategy).__name__}: {model.score(test_x, test_y):.0%} on all ten digits")
