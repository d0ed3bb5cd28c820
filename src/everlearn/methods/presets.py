"""Methods by name, and from saved settings."""

from collections.abc import Callable
from typing import Any

from everlearn.errors import EverlearnError
from everlearn.methods.base import Method
from everlearn.methods.ensemble.method import Ensemble
from everlearn.methods.ensemble.quick.method import Quick
from everlearn.methods.memory.ilvq import Ilvq
from everlearn.methods.neural.adam import Adam
from everlearn.methods.neural.forest import NeuralForest
from everlearn.methods.neural.loop import Neural
from everlearn.methods.neural.mlp import MLP
from everlearn.methods.neural.normalizers import Clean, ContinualNorm, Global, Local, Standardizer, Unscaled
from everlearn.methods.neural.strategies import AGem, Ewc, Finetune, Prototypes, Replay
from everlearn.methods.part import Part

PRESETS: dict[str, Callable[[], Method]] = {
    "ensemble": Ensemble,
    "quick": Quick,
    "clean": lambda: Neural(Clean(eta=0.997), MLP(), Replay(draws=112), Adam(0.005), hold_out=True),
    "tril3": lambda: Neural(
        Standardizer(),
        NeuralForest(fewest=8, spread=2.0),
        Prototypes(mend=True, ilvq=Ilvq(floor=70)),
        Adam(0.01, 1e-7),
        batch_size=64,
        hold_out=True,
    ),
}
DEFAULT = "ensemble"
PARTS: dict[str, type[Part]] = {
    part.__name__: part
    for parts in (
        (Ensemble, Quick, Neural, MLP, NeuralForest, Adam),
        (Clean, ContinualNorm, Global, Local, Standardizer, Unscaled),
        (AGem, Ewc, Finetune, Ilvq, Prototypes, Replay),
    )
    for part in parts
}


def untrained(method: str | Method, for_numbers: bool = False) -> Method:
    """A new method from a preset's name, or with the settings of another."""
    if not isinstance(method, Method) and (not isinstance(method, str) or method.lower() not in PRESETS):
        raise EverlearnError(f"Unknown method {method!r}. The methods are: {', '.join(PRESETS)}.")
    own = method.untrained() if isinstance(method, Method) else PRESETS[method.lower()]()
    return own.for_numbers() if for_numbers else own


def rebuild(settings: dict[str, Any]) -> Any:
    """The untrained part that `Part.settings` describes. Only everlearn's own parts are known: no code is looked up."""
    own = dict(settings)
    name = own.pop("type")
    if name not in PARTS:
        raise EverlearnError(f"The model uses {name}, which is not part of everlearn. Pass it: load(path, method=...).")
    return PARTS[name](**{key: _setting(value) for key, value in own.items()})


def _setting(value: Any) -> Any:
    if isinstance(value, dict):
        return rebuild(value) if isinstance(value.get("type"), str) else {k: _setting(v) for k, v in value.items()}
    return tuple(value) if isinstance(value, list) else value
