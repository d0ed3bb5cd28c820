"""`everlearn.evaluate`."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from everlearn.errors import EverlearnError
from everlearn.evaluation.baselines import (
    BASELINES,
    FROZEN,
    LAST_LABEL,
    MAJORITY,
    MEAN,
    NUMBER_BASELINES,
    REFITTED,
    Frozen,
    LastLabel,
    Majority,
    Mean,
    Refitted,
)
from everlearn.evaluation.contestants import Contestant, OwnMethod
from everlearn.evaluation.protocol import Protocol
from everlearn.evaluation.reader import Reader
from everlearn.evaluation.result import Evaluation
from everlearn.evaluation.run import Record, Run
from everlearn.evaluation.scoring import Facts, evaluation
from everlearn.evaluation.setup import Setup
from everlearn.evaluation.stream import Stream
from everlearn.methods import presets
from everlearn.methods.base import Method
from everlearn.model import Model
from everlearn.schema import Schema
from everlearn.tables.containers import is_nameless, is_pandas
from everlearn.tables.files.paths import expand
from everlearn.tables.files.source import ReadOptions
from everlearn.tables.kinds import checked_kinds
from everlearn.tables.names import listed, quoted, unique_names
from everlearn.targets.target import NUMBER, check_task
from everlearn.tasks import run_tasks

_STEP = 100
Progress = Callable[[int, float | None], None]


@dataclass
class _Job:
    """Contestants that share one reading of the data."""

    setup: Setup
    entrants: dict[str, Any]  # contestants, or estimators that have yet to become ones
    with_baselines: bool = False  # those that cost little, or copy the first entrant
    progress: Progress | None = None


def evaluate(
    data: Any,
    target: Any,
    methods: Any = None,
    *,
    task: str | None = None,
    period: str | int | None = None,
    time: str | None = None,
    step: int | None = None,
    delay: int = 0,
    hold_out: int = 500,
    refit: bool = True,
    kinds: Mapping[Any, str] | None = None,
    max_rows: int | None = None,
    seed: int = 0,
    ray: str | None = None,
    read_options: ReadOptions | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Run methods and baselines through a stream once, predicting each row before it is learned.

    Parameters
    ----------
    data : a file, folder or pattern, a frame or array, or a list of files or of frames.
    target : the column to predict, or the labels of one frame or array.
    methods : a preset's name, a method object, a `Learner`, a `Regressor` or any estimator with `partial_fit`; or a
        list of these, or a dict that names them. They are copied, never changed.
    task : "class" or "number". By default a regressor, or a target that plainly measures, makes it a number.
    period : a column or a row count. By default each file or frame is a period, and a single one is cut into ten.
    time : a column to order the rows by.
    step : how many rows are predicted before their labels are handed over. By default that is 100, and for a
        method that refits, such as the default one, a quarter of the rows so far once those are 20,000.
    delay : by how many further rows the labels are late.
    hold_out : the most rows of each period that are kept to measure forgetting. They are never learned.
    refit : whether to run the baseline that refits gradient boosting after each period.
    kinds, max_rows, seed : as for `Learner`.
    ray : a Ray address, or "local", to run each method as a task of its own.
    read_options : how to read files.
    progress : is called with the rows done and the share of the input.
    """
    files, frames = _sources(data)
    options = read_options or ReadOptions()
    setup = Setup(files, frames, target, checked_kinds(kinds), options, period, time, _STEP, delay, hold_out, seed)
    named = _named(methods)
    task = _task(task, setup, list(named.values()))
    baselines = NUMBER_BASELINES if task == NUMBER else BASELINES
    if taken := [name for name in named if name in baselines]:
        raise EverlearnError(f"{listed(taken)} names a baseline, which runs without being asked for.")
    entrants = {name: _entrant(method, max_rows, seed, task) for name, method in named.items()}
    order = [*entrants, *baselines]
    models = [own.model for own in entrants.values() if isinstance(own, OwnMethod)]
    grows, step = step is None and any(model.method.refits for model in models), _STEP if step is None else step
    setup = replace(
        setup,
        task=task,
        step=step,
        step_grows=grows,
        rich=bool(models) and all(model.method.takes_all_kinds for model in models),
    )
    for model in models:  # all learn the same batches, so they must derive the same features
        model.schema = Schema({}, setup.rich, task=task)
    if refit:
        entrants[REFITTED] = Refitted(seed, setup.rich, task)
    if "-" in files and (ray is not None or not all(isinstance(own, Contestant) for own in entrants.values())):
        raise EverlearnError("Standard input can be read only once, and this evaluation needs more. Save it to a file.")
    if ray is None:
        passes = [_one_pass(_Job(setup, entrants, True, progress))]
    else:
        setup = replace(setup, files=[str(Path(file).absolute()) for file in files])  # a task runs in another folder
        jobs = [_Job(setup, {name: own}, with_baselines=name == order[0]) for name, own in entrants.items()]
        passes = list(run_tasks(_one_pass, jobs, ray))
    records = {name: record for _, own in passes for name, record in own.items()}
    facts = replace(passes[0][0], notes=list(dict.fromkeys(note for own, _ in passes for note in own.notes)))
    return evaluation(setup, facts, {name: records[name] for name in order if name in records})


def _one_pass(job: _Job) -> tuple[Facts, dict[str, Record]]:
    contestants, has_target = _contestants(job), job.setup.task == NUMBER
    if job.with_baselines:
        first = next(iter(contestants.values()))
        contestants |= {FROZEN: Frozen(first), LAST_LABEL: LastLabel(has_target)}
        contestants |= {MEAN: Mean()} if has_target else {MAJORITY: Majority()}
    notes: list[str] = []
    runs = {name: Run(contestant, has_target) for name, contestant in contestants.items()}
    stream, protocol = Stream(job.setup, notes.append), Protocol(job.setup, list(runs.values()))
    # An outside estimator is told of every class at the start, and may answer with any.
    declared = max(len(getattr(contestant, "labels", ())) for contestant in contestants.values())
    for batch, period in stream:
        protocol.feed(batch, period, max(declared, len(stream.schema.target)))
        if job.progress:
            job.progress(protocol.rows, stream.reader.share)
    protocol.finish()
    notes += [contestant.withdrawn for contestant in contestants.values() if contestant.withdrawn]
    leaks = stream.reader.leaks.columns(stream.reader.schema)
    facts = Facts(stream.schema, stream.period_names, protocol.periods, protocol.longest_step, leaks, notes)
    return facts, {name: run.finish() for name, run in runs.items() if not run.contestant.withdrawn}


def _contestants(job: _Job) -> dict[str, Contestant]:
    outsiders = {name: own for name, own in job.entrants.items() if not isinstance(own, Contestant)}
    if not outsiders:
        return dict(job.entrants)
    from everlearn.evaluation.estimator import Estimator

    survey = Stream(job.setup, lambda _: None)
    for _ in survey:
        pass
    order = survey.reader.column_order
    return job.entrants | {name: Estimator(own, survey.schema, order) for name, own in outsiders.items()}


def _sources(data: Any) -> tuple[list[str], list[Any]]:
    """The files, or else the frames."""
    items = list(data) if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return expand(map(os.fspath, items)), []
    frames = [data] if isinstance(items[0], Mapping) or is_nameless(items[0]) else items
    return [], list(map(_in_memory, frames))


def _in_memory(frame: Any) -> Any:
    """A frame is read several times, but a query is costly to repeat and an Arrow stream gives its rows only once."""
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    is_arrow = not (is_nameless(frame) or is_pandas(frame, "DataFrame") or isinstance(frame, list | tuple))
    return pl.DataFrame(frame) if is_arrow else frame


def _named(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        names, given = list(map(str, methods)), list(methods.values())
    else:
        given = (
            list(methods) if isinstance(methods, list | tuple) else [presets.DEFAULT if methods is None else methods]
        )
        names = [method.lower() if isinstance(method, str) else type(method).__name__ for method in given]
    if not given:
        raise EverlearnError("methods is empty. Leave it out for the default method.")
    return dict(zip(unique_names(names), given, strict=True))


def _task(asked: str | None, setup: Setup, methods: list[Any]) -> str | None:
    """None for classes that nobody has insisted on."""
    check_task(asked)
    estimators = [own for own in methods if hasattr(own, "__sklearn_tags__") and not isinstance(own, type)]
    kinds = {own.__sklearn_tags__().estimator_type for own in estimators}
    task = asked or (NUMBER if "regressor" in kinds else None)
    if ("classifier" if task == NUMBER else "regressor") in kinds:
        raise EverlearnError("All methods must suit one task, but here classes and a number are mixed.")
    return task or (NUMBER if "classifier" not in kinds and Reader(setup, lambda _: None).suggests_number() else None)


def _entrant(method: Any, max_rows: int | None, seed: int, task: str | None) -> Any:
    if isinstance(method, str | Method):
        return OwnMethod(Model(method, max_rows, seed, task=task))
    from everlearn.learner import Learner
    from everlearn.regressor import Regressor

    if type(method) in (Learner, Regressor):
        if method.entities:
            raise EverlearnError("evaluate cannot replay a history of entities. Leave `entities` out of the model.")
        if method.kinds:
            raise EverlearnError(
                f"All methods see the same columns, so give kinds to evaluate, not to the {type(method).__name__}."
            )
        budget = max_rows if method.max_rows is None else method.max_rows
        return OwnMethod(
            Model(method.method, budget, method.seed, threshold=getattr(method, "threshold", None), task=task)
        )
    if isinstance(method, type) or not (hasattr(method, "partial_fit") and hasattr(method, "predict")):
        raise EverlearnError(f"{quoted(method)} is neither a method nor an estimator with partial_fit and predict.")
    return method
