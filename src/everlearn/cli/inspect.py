"""`everlearn inspect`."""

import json
import math
import sys
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from everlearn.checkpoint import replacing
from everlearn.cli.reports import check_report, trend_page
from everlearn.cli.summary import aligned, class_rows, counted, history_lines, leak_lines, usual_numbers
from everlearn.cli.terminal import note, show
from everlearn.disk.history import History
from everlearn.errors import EverlearnError
from everlearn.methods.base import VALUE
from everlearn.model import Model
from everlearn.monitor.judges import recalls
from everlearn.monitor.trend import described, verdict
from everlearn.tables.files.write import write_frames
from everlearn.tables.kinds import TARGET, USED, WEIGHT
from everlearn.tables.names import figure
from everlearn.targets.target import CLASS

_SHOWN = "when", "file", "learned", "labels", "sha256"
_LATEST = 20


def run(path: Path, as_json: bool, prototypes: bool, report: Path | None = None) -> None:
    """Write the model's description, or the rows that it keeps."""
    if as_json and prototypes:
        raise EverlearnError("Choose one of --json and --prototypes.")
    model = Model.load(path)
    if report:
        check_report(report, [str(path)])
        with replacing(report) as temporary:
            temporary.write_text(trend_page(path.name, model.bookkeeping.scores), "utf-8")
        note(f"Wrote {report}.")
    if prototypes:
        write_frames([model.prototypes()], sys.stdout.buffer, "csv")
        return
    facts = _facts(model) | {"bytes": path.stat().st_size, "undo_steps": len(History(path).states(model.bookkeeping))}
    show(json.dumps(facts, indent=2) if as_json else "\n".join(_lines(facts, history_lines(model))))


def _facts(model: Model) -> dict[str, Any]:
    kinds = model.schema.encoder.shown_kinds()
    columns = [
        {"name": name, "kind": kinds[name], "used": kinds[name] in USED, "categories": len(c.categories)}
        for name, c in sorted(model.schema.encoder.columns.items())
        if c.kind not in (TARGET, WEIGHT)
    ]
    (x, y), is_number = model.method.held_out(), model.schema.predicts_numbers
    scores = model.method.scores(np.array(x)) if len(y) else np.zeros((0, 2))
    held = recalls(y, scores) if len(y) and not is_number else {}
    history = model.schema.entities.history
    return {
        "target": model.schema.target_column,
        "task": model.schema.task or CLASS,
        **({"number": _number_facts(model, x, scores)} if is_number else {}),
        "weight": model.schema.weight_column,
        "method": model.preset or model.method.type_name,
        "rows": model.rows,
        "unlabelled": model.schema.target.unlabelled,
        "kept_rows": model.kept_rows,
        "shared": model.shared,
        "classes": [{"label": label, "rows": rows} for label, rows in class_rows(model)],
        "recall": [
            {"label": label, "recall": own.share} | own._asdict()
            for label in model.classes
            if (own := held.get(model.schema.classes.numbers[label]))
        ],
        "history": [{name: entry[name] for name in _SHOWN} for entry in model.bookkeeping.files],
        "scores": model.bookkeeping.scores,
        "observed": model.monitor.traffic.seen,
        "columns": columns,
        "entities": history
        and asdict(history.plan) | {"rows": history.rows, "features": model.schema.features.history},
        "leaks": model.leaks(),
        "settings": model.settings(),
    }


def _number_facts(model: Model, held: np.ndarray, scores: np.ndarray) -> dict[str, Any]:
    errors = scores[:, VALUE] - held[:, 0] if len(held) else np.zeros(0)
    usual = dict(zip_longest(("low", "median", "high"), usual_numbers(model)))
    rmse, mae = (math.hypot(*errors) / len(errors) ** 0.5, float(np.abs(errors).mean())) if len(held) else (None, None)
    return usual | {"held_out": len(errors), "rmse": rmse, "mae": mae}


def _target_lines(facts: dict[str, Any]) -> list[str]:
    if number := facts.get("number"):
        shown = {name: figure(value) for name, value in number.items() if value is not None}
        pairs = [("Usual", "median {median}, mostly from {low} to {high}".format_map(shown))] if "low" in shown else []
        if number["held_out"]:
            pairs.append(("Error", "RMSE {rmse}, MAE {mae}, on {held_out} held-out rows".format_map(shown)))
        return ["\nPredicts a number", *aligned(pairs, "  ")]
    recalled = {entry["label"]: _recall(entry) for entry in facts["recall"]}
    classes = [(e["label"], counted(e["rows"], "row") + recalled.get(e["label"], "")) for e in facts["classes"]]
    return [f"\nClasses ({len(classes)})", *aligned(classes, "  ")]


def _lines(facts: dict[str, Any], of_entities: list[str]) -> list[str]:
    settings = facts["settings"]
    limit = "" if settings["max_rows"] is None else f" (at most {settings['max_rows']:,})"
    held = f"{counted(facts['kept_rows'], 'training row')}{limit}, copies included"
    general = [
        ("Target", facts["target"] or "none stored"),
        *([("Weight", facts["weight"])] if facts["weight"] is not None else []),
        ("Method", f"{facts['method']}, seed {settings['seed']}"),
        ("Learned", f"{counted(facts['rows'], 'row')}; {facts['unlabelled']:,} unlabelled skipped"),
        *([("Observed", counted(facts["observed"], "row"))] if facts["observed"] else []),
        ("Holds", f"{held}, in a file of {facts['bytes'] / 1e6:.1f} MB"),
        *([("Threshold", settings["threshold"])] if settings["threshold"] is not None else []),
        ("Shared", "a copy without rows, which cannot learn")
        if facts["shared"]
        else ("Undo", counted(facts["undo_steps"], "earlier state")),
    ]
    history = [(entry["when"], _lesson(entry)) for entry in facts["history"][-_LATEST:]]
    more = f"; the last {_LATEST}, and --json has all" if len(facts["history"]) > _LATEST else ""
    columns = [(entry["name"], _decision(entry)) for entry in facts["columns"]]
    return [
        *aligned(general, ""),
        *_target_lines(facts),
        *_score_lines(facts["scores"]),
        f"\nColumns ({len(columns)})",
        *aligned(columns, "  "),
        *leak_lines(facts["leaks"]),
        *(["", *of_entities] if of_entities else []),
        *([f"\nHistory ({len(facts['history'])}{more})", *aligned(history, "  ")] if history else []),
    ]


def _score_lines(scores: list[dict[str, Any]]) -> list[str]:
    runs = [(run["when"], f"{described(run)}, on {counted(run['rows'], 'row')}") for run in scores[-_LATEST:]]
    return [f"\nScores of each run, before it learned. {verdict(scores)}", *aligned(runs, "  ")] if runs else []


def _recall(entry: dict[str, Any]) -> str:
    return f"; recall {entry['recall']:.0%} ({entry['right']} of {entry['rows']} held out)"


def _lesson(entry: dict[str, Any]) -> str:
    labels = f", labelled by {entry['labels']!r}" if entry["labels"] else ""
    return f"{counted(entry['learned'], 'row')} of {entry['file']!r}{labels}"


def _decision(column: dict[str, Any]) -> str:
    detail = f", {counted(column['categories'], 'value')}" if column["categories"] else ""
    return column["kind"] + (detail if column["used"] else ", not used")
