"""A PyTorch module as the network of the training loop."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from everlearn.errors import EverlearnError
from everlearn.integrations.torch.isolation import isolated
from everlearn.integrations.torch.scorer import Scorer, Source
from everlearn.kernels.random import bits
from everlearn.methods.neural.network import Blocks, Network
from everlearn.methods.part import State


@dataclass
class TorchNetwork(Network):
    """Trains a `torch.nn.Module` that maps (rows, inputs) to logits, with everlearn's optimiser and strategies.

    Parameters
    ----------
    module : a function of `(inputs, classes)` that makes the module; it is called again whenever either grows, and
        trained values move to the leading corner of each new parameter. Or a module, which is copied with its weights;
        spare inputs are 0, spare outputs are not used, and a lazy first layer grows.
    inputs : how many inputs the module takes, if its first layer does not tell.
    device : where the module runs. It is not saved, so a model can be loaded for another.

    Examples
    --------
    >>> from everlearn import Learner, Neural
    >>> model = Learner(Neural(network=TorchNetwork(torch.nn.Linear)))
    """

    module: Source
    inputs: int | None = None
    device: str = "cpu"

    def settings(self) -> dict[str, Any]:
        return {"type": type(self).__name__, "inputs": self.inputs}  # the module is code; `restore` checks its outline

    def start(self, rng: np.ndarray) -> None:
        self.require("module", callable(self.module), "a torch.nn.Module, or a function that makes one")
        self.require("inputs", self.inputs is None or self.inputs >= 1, "at least 1")
        try:
            self._device = torch.empty(0, device=self.device).device
        except (AssertionError, RuntimeError) as error:
            raise EverlearnError(f"TorchNetwork cannot use the device {self.device!r}: {error}") from None
        super().start(rng)
        self.layers_: list[str] = []
        self.buffers_: Blocks = {}  # what the module keeps beside its parameters, such as running statistics
        self._bound_to: np.ndarray | None = None

    def initial(self, inputs: int, classes: int, random: np.random.Generator) -> Blocks:
        scorer = self._build(inputs, classes, int(random.integers(2**63)))
        fresh = {name: weights.detach().numpy() for name, weights in scorer.named_parameters()}
        for name, shape in self.shapes_:
            if name not in fresh or not _fits(shape, fresh[name].shape):
                raise EverlearnError(f"The module's parameter {name} shrank or vanished when inputs or classes grew.")
        buffers = _buffers(scorer)
        for name, old in self.buffers_.items():
            if name in buffers and _fits(old.shape, buffers[name].shape):
                buffers[name][tuple(map(slice, old.shape))] = old
        self.layers_, self.buffers_, self._entry = _layers(scorer), buffers, scorer.entry()
        return fresh

    def grow(self, inputs: int, classes: int, silent: np.ndarray) -> np.ndarray:
        known, moved = self.n_inputs_, super().grow(inputs, classes, silent)
        if (entry := self.blocks(self.theta_).get(self._entry or "")) is not None:
            entry[:, known:inputs][:, silent[known:]] = 0
        return moved

    def restore(self, state: State) -> None:
        super().restore(state)
        if self.shapes_:
            scorer = self._build(self.n_inputs_, self.n_classes_, 0)
            shapes: list[Any] = [[name, list(weights.shape)] for name, weights in scorer.named_parameters()]
            if (_layers(scorer), shapes) != (self.layers_, self.shapes_):
                raise EverlearnError(
                    f"The model was made with another module, of the layers {self.layers_} and parameters "
                    f"{dict(self.shapes_[2:])}. This one has {_layers(scorer)} and {dict(shapes[2:])}."
                )

    def gradient(self, x: np.ndarray, y: np.ndarray, learn_scale: bool) -> np.ndarray:
        with isolated(bits(self.rng_), self._device, len(y)), torch.enable_grad():
            scorer = self._current()
            scorer.train_on(len(y))
            scorer.scale.requires_grad = scorer.shift.requires_grad = learn_scale
            self._gradient.zero_()
            if y.dtype.kind == "f":
                y = np.maximum(1 - np.abs(y[:, None] - np.arange(self.n_classes_)), 0).astype(np.float32)
            loss = torch.nn.functional.cross_entropy(scorer(self._tensor(x)), self._tensor(y))
            if not loss.isfinite():
                raise EverlearnError(f"The module's loss is {loss.item()}, so this step was not taken.")
            loss.backward()
            self.buffers_ = _buffers(scorer)
            return self._gradient.cpu().numpy()

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        with isolated(0, self._device, len(x)), torch.no_grad():
            logits = self._current().eval()(self._tensor(x[:, : self.n_inputs_]))  # less any that found no room
            return logits.cpu().double().softmax(dim=1).numpy()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_bound_to": None}  # a copy's views would no longer share memory

    def _build(self, inputs: int, classes: int, seed: int) -> Scorer:
        with isolated(seed, self._device):
            return Scorer(self.module, self.inputs, inputs, classes)

    def _current(self) -> Scorer:
        """The module with today's parameters. On the CPU they are views of `theta_`; elsewhere, of a copy."""
        if self._bound_to is not self.theta_:
            self._bind()
        elif self._device.type != "cpu":
            self._theta.copy_(torch.from_numpy(self.theta_))
        return self._scorer

    def _bind(self) -> None:
        self._scorer = self._build(self.n_inputs_, self.n_classes_, 0).to(self._device)
        self._theta = self._tensor(self.theta_)
        self._gradient = torch.zeros_like(self._theta)
        values, gradients = self.blocks(self._theta), self.blocks(self._gradient)
        for name, weights in self._scorer.named_parameters():
            weights.data, weights.grad = values[name], gradients[name]
        self._scorer.load_state_dict({name: torch.tensor(kept) for name, kept in self.buffers_.items()}, strict=False)
        self._bound_to = self.theta_

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._device)


def _layers(scorer: Scorer) -> list[str]:
    return [type(layer).__name__ for layer in scorer.module.modules()]


def _buffers(scorer: Scorer) -> Blocks:
    parameters = dict(scorer.named_parameters(remove_duplicate=False))
    rest = {name: kept for name, kept in scorer.state_dict().items() if name not in parameters}
    return {name: kept.cpu().numpy().copy() for name, kept in rest.items() if isinstance(kept, torch.Tensor)}


def _fits(old: Any, new: Any) -> bool:
    return len(old) == len(new) and all(before <= after for before, after in zip(old, new, strict=True))
