"""CLeAN for other people's training code."""

import numpy as np
import torch
from torch import nn

from everlearn.errors import EverlearnError
from everlearn.integrations.standalone import as_numbers, observe, started
from everlearn.methods.neural.normalizers import Clean


class CleanLayer(nn.Module):
    """CLeAN (Marasco et al. 2026) on (rows, `features`): a moving min-max, then a learned `scale` and `shift`.

    In training mode each batch moves the range before it is scaled; in evaluation mode nothing moves. The settings
    are those of `everlearn.Clean`, which does the scaling, on the CPU. NaN and infinities are scaled to 0.

    Examples
    --------
    >>> model = nn.Sequential(CleanLayer(68), nn.Linear(68, 128), nn.ReLU(), nn.Linear(128, 2))
    """

    def __init__(self, features: int, eta: float = Clean.eta, cold_start: bool = False, robust: bool = True) -> None:
        super().__init__()
        self.normalizer = started(Clean(eta, cold_start, robust=robust), range(features))
        self.scale = nn.Parameter(torch.ones(features))
        self.shift = nn.Parameter(torch.zeros(features))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = as_numbers(x.detach().cpu().double().numpy(), len(self.scale))
        if self.training:
            observe(self.normalizer, rows)
        scaled = self._tensor(self.normalizer.transform(rows))
        if x.requires_grad:  # adds nothing to the value, but carries the gradient to the layers before
            scaled = scaled + (x - x.detach()).nan_to_num().to(scaled) * self._tensor(self._slopes(rows))
        return self.scale * scaled + self.shift

    def get_extra_state(self) -> torch.Tensor:
        """The range, for `state_dict`. It is no buffer, since `half()` would round one."""
        return torch.from_numpy(np.vstack(self._range()))

    def set_extra_state(self, state: torch.Tensor) -> None:
        """Take over a saved range."""
        if state.shape != self.get_extra_state().shape:
            raise EverlearnError(f"The saved range has {state.shape[-1]} features, not {len(self.scale)}.")
        rows = iter(state.cpu().numpy())
        for array in self._range():
            for row in array:
                row[:] = next(rows)

    def extra_repr(self) -> str:
        return f"{len(self.scale)}, {self.normalizer}"

    def _range(self) -> list[np.ndarray]:
        return [self.normalizer.frame_, self.normalizer.spans_[None], self.normalizer.statistics_]

    def _slopes(self, rows: np.ndarray) -> np.ndarray:
        """The scaling is piecewise linear, so a small difference gives its slope."""
        step = 1e-7 * np.maximum(np.abs(rows), np.minimum(1 / self.normalizer.frame_[1], 1))
        return (self.normalizer.transform(rows + step) - self.normalizer.transform(rows - step)) / (2 * step)

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(np.nan_to_num(array)).to(self.scale)
