"""How the package behaves as a guest in someone else's process and shell."""

import importlib.metadata
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from arrays import blobs
from threadpoolctl import threadpool_info, threadpool_limits

from everlearn import EverlearnError, Learner, extras
from everlearn.methods.presets import PRESETS

ROWS = """
import everlearn, numpy as np, polars as pl
x = pl.DataFrame(np.random.default_rng(0).normal(size=(3_000, 4))).with_columns(side=pl.nth(1).sign().cast(str))
y = pl.Series(np.where(x[:, 0] > 0, "up", "down"))
"""
FORK = """
import multiprocessing
model = everlearn.Learner({method!r}).partial_fit(x, y)
model.predict(x)
def carry_on():
    return model.partial_fit(x, y).predict_proba(x)
with multiprocessing.get_context("fork").Pool(1) as pool:
    in_child = pool.apply_async(carry_on).get(timeout=60)
print((in_child == carry_on()).all())
"""


def python(*arguments, **variables):
    done = subprocess.run([sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("method", ["ensemble", "clean"])
def test_a_forked_child_learns_on(method):
    assert python("-c", ROWS + FORK.format(method=method), EVERLEARN_THREADS="2") == ["True"]


@pytest.mark.parametrize("threads", ["1", "3"])
def test_one_setting_limits_the_threads(threads):
    count = "everlearn.Learner().fit(x, y).predict(x); import threading; print(threading.active_count())"
    assert python("-c", f"{ROWS}{count}; print(pl.thread_pool_size())", EVERLEARN_THREADS=threads) == [threads] * 2


@pytest.mark.parametrize("method", PRESETS)
def test_blas_is_left_as_it_was(method):
    x, y = blobs(1_000, 4, 3)
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda seed: Learner(method, seed=seed).fit(x, y).predict(x), range(8)))
        assert blas_threads() == {2}


def test_it_imports_with_no_folder_to_cache_kernels_in():
    nowhere = {"NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator", "XDG_CACHE_HOME": os.devnull}
    assert python("-c", "from everlearn import Learner; print(Learner())", **nowhere) == ["Learner()"]


def test_the_version_is_the_packages(cli):
    assert cli("--version").out.split() == ["everlearn", importlib.metadata.version("everlearn")]


@pytest.mark.parametrize(("typed", "offered"), [("le", "learn"), ("learn --max", "--max-rows")])
def test_the_shell_completes_commands_and_options(typed, offered):
    asking = {"COMP_WORDS": f"everlearn {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert python("-m", "everlearn", _EVERLEARN_COMPLETE="complete_bash", **asking) == [offered]


@pytest.mark.parametrize(("module", "extra"), [("torch", "torch"), ("ray.data", "ray"), ("uvicorn", "serve")])
def test_a_missing_extra_names_its_command(module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(EverlearnError, match=rf'pip install "everlearn\[{extra}\]"'):
        extras.require(module)
