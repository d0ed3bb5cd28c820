"""Continual learning on tabular streams."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from everlearn.errors import EverlearnError
    from everlearn.evaluation.evaluate import evaluate
    from everlearn.evaluation.result import Evaluation
    from everlearn.learner import Learner, load
    from everlearn.methods.ensemble.method import Ensemble
    from everlearn.methods.ensemble.quick.method import Quick
    from everlearn.methods.memory.ilvq import Ilvq
    from everlearn.methods.neural.adam import Adam
    from everlearn.methods.neural.forest import NeuralForest
    from everlearn.methods.neural.loop import Neural
    from everlearn.methods.neural.mlp import MLP
    from everlearn.methods.neural.normalizers import Clean, ContinualNorm, Global, Local, Standardizer, Unscaled
    from everlearn.methods.neural.strategies import AGem, Ewc, Finetune, Prototypes, Replay, Strategy
    from everlearn.regressor import Regressor
    from everlearn.tables.guess import guess_kinds

__version__ = "0.1.0"
__all__ = [
    "MLP",
    "AGem",
    "Adam",
    "Clean",
    "ContinualNorm",
    "Ensemble",
    "Evaluation",
    "EverlearnError",
    "Ewc",
    "Finetune",
    "Global",
    "Ilvq",
    "Learner",
    "Local",
    "Neural",
    "NeuralForest",
    "Prototypes",
    "Quick",
    "Regressor",
    "Replay",
    "Standardizer",
    "Strategy",
    "Unscaled",
    "__version__",
    "evaluate",
    "guess_kinds",
    "load",
]

# Polars sizes its pool when it is imported, and offers no other way to say.
if (_threads := os.environ.get("EVERLEARN_THREADS", "")).isdecimal() and int(_threads):
    os.environ.setdefault("POLARS_MAX_THREADS", _threads)

# Imported on first use, so that the command line starts without NumPy, Numba or scikit-learn.
_MODULES = {
    "errors": ("EverlearnError",),
    "evaluation.evaluate": ("evaluate",),
    "evaluation.result": ("Evaluation",),
    "learner": ("Learner", "load"),
    "methods.ensemble.method": ("Ensemble",),
    "methods.ensemble.quick.method": ("Quick",),
    "methods.memory.ilvq": ("Ilvq",),
    "methods.neural.adam": ("Adam",),
    "methods.neural.forest": ("NeuralForest",),
    "methods.neural.loop": ("Neural",),
    "methods.neural.mlp": ("MLP",),
    "methods.neural.normalizers": ("Clean", "ContinualNorm", "Global", "Local", "Standardizer", "Unscaled"),
    "methods.neural.strategies": ("AGem", "Ewc", "Finetune", "Prototypes", "Replay", "Strategy"),
    "regressor": ("Regressor",),
    "tables.guess": ("guess_kinds",),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"everlearn.{module}"), name)
    raise AttributeError(f"module 'everlearn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
