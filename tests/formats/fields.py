"""The fields of a model file, as `fields.txt` lists them. Rewrite that list only for a change that is meant.

python tests/formats/fields.py
"""

from itertools import product
from pathlib import Path

import numpy as np

from everlearn.methods.presets import PRESETS
from everlearn.model import Model
from everlearn.targets.target import TASKS

FIELDS = Path(__file__).with_name("fields.txt")
_KEYED_BY_DATA = (
    "settings/kinds",
    "settings/method",
    "opening/columns",
    "bookkeeping/waiting_rows",
    "bookkeeping/served_runs",
)


def fields_of(state, prefix=""):
    """Each field's path, with the type and dimensions of an array."""
    found = set()
    for name, value in state.items():
        if isinstance(value, dict) and prefix + name not in _KEYED_BY_DATA:
            found |= fields_of(value, f"{prefix}{name}/")
        else:
            found.add(prefix + name + (f" {value.dtype}[{value.ndim}]" if isinstance(value, np.ndarray) else ""))
    return found


def todays_fields():
    found, rng = set(), np.random.default_rng(0)
    for preset, task in product(PRESETS, TASKS):
        model = Model(preset, task=task)
        for rows in 10, 1_000:
            model.learn(model.encode(rng.random((rows, 2)), rng.integers(2, size=rows)))
            found |= fields_of(model.state())
    model = Model(time="0", entities=["1"])
    model.observe(rng.integers(99, size=(10, 2)))
    return sorted(found | fields_of(model.state()))


if __name__ == "__main__":
    FIELDS.write_text("\n".join([*todays_fields(), ""]))
