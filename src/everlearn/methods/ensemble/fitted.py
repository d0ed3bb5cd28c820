"""What the default method predicts with. It is all made from the kept rows and sums, and can be made again."""

from dataclasses import dataclass

import numpy as np

from everlearn.methods.ensemble.additive import additive_outputs
from everlearn.methods.ensemble.history import History
from everlearn.methods.ensemble.inputs import Coded, Inputs
from everlearn.methods.ensemble.loss import by_class
from everlearn.methods.ensemble.mixing import probabilities_of
from everlearn.methods.ensemble.networks import Networks
from everlearn.methods.ensemble.trees import LEAVES, add_trees
from everlearn.methods.part import Part


@dataclass
class Fitted(Part):
    """A row's logits are the sum of these parts', whose weights in the mix are already in them. Any may be empty."""

    def start(self) -> None:
        """Have no part."""
        self.inputs = Inputs()
        self.inputs.start()
        self.bias_ = np.zeros(0)  # by class
        self.additive_ = np.zeros((0, 0), np.float32)
        self.splits_, self.leaves_ = np.zeros((0, LEAVES), np.int32), np.zeros((0, 0, LEAVES), np.float32)
        self.networks = Networks()
        self.networks.start()
        self.ridge_ = np.zeros((0, 0), np.float32)

    def probabilities(self, x: np.ndarray, table: np.ndarray, history: History) -> np.ndarray:
        """(classes, rows)."""
        logits = np.repeat(self.bias_[:, None], len(x), axis=1)
        if len(self.splits_) or len(self.additive_) or len(self.networks.parameters_):
            coded = self.inputs.code(x, table)
            outputs = boosted_outputs(self.inputs, coded, self.additive_, self.splits_, self.leaves_)
            logits += by_class(outputs) if len(outputs) else 0
            self.networks.add_logits(coded.bins, logits)
        if len(self.ridge_):
            logits += history.scores(x, self.ridge_)
        return probabilities_of(logits)


def boosted_outputs(
    inputs: Inputs, coded: Coded, additive: np.ndarray, splits: np.ndarray, leaves: np.ndarray
) -> np.ndarray:
    """(outputs, rows), of an additive model and trees. Either may be empty."""
    count, rows = leaves.shape[1], len(coded.bins)
    if len(additive):
        outputs = additive_outputs(coded, inputs.plain_columns, additive, count)
    else:
        outputs = np.zeros((count, rows), np.float32)
    return tree_outputs(coded.bins, splits, leaves, outputs)


def tree_outputs(bins: np.ndarray, splits: np.ndarray, leaves: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    """The same `outputs`, with those of trees added."""
    add_trees(np.ascontiguousarray(bins.T), splits, leaves, np.empty(len(bins), np.uint8), outputs)
    return outputs
