"""Settings and state of a method's parts, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from everlearn.errors import EverlearnError

State = dict[str, Any]  # values are arrays, JSON values or further states
_NUMBERS: dict[type, tuple[type, str]] = {int: (Integral, "a whole number"), float: (Real, "a number")}


@dataclass
class Part:
    """A dataclass whose fields are its settings and whose attributes ending in `_` are what it has learned.

    Either may be another part. Other attributes are scratch space, rebuilt when needed.
    """

    @property
    def type_name(self) -> str:
        """What users and model files call it."""
        return type(self).__name__

    def settings(self) -> dict[str, Any]:
        """The type and settings as JSON values; `presets.rebuild` is the inverse."""
        return {"type": self.type_name} | {name: _plain(v) for name, v in self.get_params(deep=False).items()}

    def untrained(self) -> Self:
        """A part with equal settings that has learned nothing."""
        own = self.get_params(deep=False)
        for field in fields(self):
            kind, wanted = _NUMBERS.get(type(field.default), (object, ""))
            self.require(field.name, isinstance(own[field.name], kind), wanted)
        return type(self)(**{name: v.untrained() if isinstance(v, Part) else v for name, v in own.items()})

    def as_a[Other: Part](self, kind: type[Other]) -> Other:
        """An untrained part of another type, with the same settings."""
        return kind(**self.untrained().get_params(deep=False))

    def state(self) -> State:
        """Everything learned. The arrays are the part's own, not copies."""
        return {
            name: value.state() if isinstance(value, Part) else value
            for name, value in vars(self).items()
            if isinstance(value, Part) or (name.endswith("_") and not name.startswith("_"))
        }

    def restore(self, state: State) -> None:
        """Take over a copy of the state of a part with equal settings. This one must have been started."""
        for name in self.state():
            own, value = getattr(self, name), state[name]
            if isinstance(own, Part):
                own.restore(value)
            else:
                setattr(self, name, aligned(value) if isinstance(value, np.ndarray) else value)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Settings by name, as scikit-learn asks for them."""
        params = {field.name: getattr(self, field.name) for field in fields(self)}
        for name, value in list(params.items()) if deep else ():
            if isinstance(value, Part):
                params |= {f"{name}__{inner}": v for inner, v in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change settings; `normalizer__eta` reaches into a part."""
        for key in sorted(params):  # a part is replaced before its own settings are changed
            name, _, inner = key.partition("__")
            if key not in self.get_params():
                raise EverlearnError(f"{type(self).__name__} has no setting {key!r}.")
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def require(self, setting: str, holds: bool, expected: str) -> None:
        """Refuse a setting that is out of range."""
        if not holds:
            raise EverlearnError(f"{self.type_name}: {setting} must be {expected}, not {getattr(self, setting)!r}.")


def aligned(array: np.ndarray) -> np.ndarray:
    """A copy that starts on a cache line, where vector loads run twice as fast."""
    space = np.empty(array.nbytes + 64, np.uint8)
    copy = np.ndarray(array.shape, array.dtype, space.data, -space.ctypes.data % 64)
    copy[...] = array
    return copy


def enlarged(array: np.ndarray, shape: tuple[int, ...], fill: float = 0) -> np.ndarray:
    """The array in the leading corner of one of `shape`, or itself if it has that shape."""
    if array.shape == shape:
        return array
    larger = np.full(shape, fill, array.dtype)
    larger[tuple(map(slice, array.shape))] = array
    return larger


def _plain(value: Any) -> Any:
    if isinstance(value, Part):
        return value.settings()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
