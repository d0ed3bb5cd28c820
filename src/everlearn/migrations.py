"""Every change of the file format: a step from each released version's state to the next one's.

A step works on plain data and imports nothing of everlearn's, so that later changes to the code cannot alter it.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

State = dict[str, Any]


def _without_units(old: State) -> tuple[State, State, State]:
    """A format-1 `Ensemble` multiplied each column by a factor. Its store, forest and features for plain values."""
    factors, store, forest, features = old["units"]["factors_"], old["store"], old["forest"], old["features"]
    nodes, frame, tallies = forest["nodes_"].copy(), features["frame_"].copy(), features["tallies_"].copy()
    splits = nodes[:, 3] >= 0  # a split is a float64 threshold, 2 * column + is a category, and its left child
    nodes.view(np.float64)[splits, 0] /= factors[nodes[splits, 2] // 2]
    frame[0] /= factors  # centres
    frame[1] *= factors  # inverse spreads
    tallies[factors != 1] = [100, 0, 0, 0]  # counted as settled, since these sums are in the old unit
    return (
        store | {"rows_": store["rows_"] / factors},
        forest | {"nodes_": nodes},
        features | {"frame_": frame, "tallies_": tallies},
    )


def _quick_from_1(old: State) -> State:
    """The state of a format-1 `Ensemble` as that of a `Quick`, which predicts the same. It needs no kept rows."""
    store, forest, features = _without_units(old)
    ridge, presence, (weights, squares, _) = old["ridge"], old["presence"], old["mixer"]["weights_"]
    (now, returns), by_class, rates = presence["clock_"].tolist(), presence["classes_"], presence["rates_"]
    weights = np.pad(weights, ((0, 0), (0, 1)))  # runs are new evidence, which has no say yet
    class_returns = np.zeros(by_class.shape[1], np.int64)
    class_returns[:1] = returns  # only their sum was kept, and only that is used
    errors = dict(
        zip(("rows_", "usual_", "excess_", "since_"), np.moveaxis(old["meaning"]["errors_"], 2, 0), strict=True)
    )
    return {
        **{name: old[name] for name in ("rng_", "reviewed_", "next_review_", "consolidated_", "correction")},
        "now_": now,
        "new_columns_": [dict(zip(("column", "row", "classes"), new, strict=True)) for new in old["newcomers_"]],
        "store": store | {"widths_": np.full(len(store["labels_"]), len(store["categorical_"]), np.int32)},
        "forest": {name: forest[name] for name in ("nodes_", "rngs_", "turns_")}
        | {"free_": forest["extents_"][1], "limits_": forest["extents_"][2], "recent_leaves_": forest["trail_"]},
        "features": features,
        "ridge": {name: ridge[name] for name in ("gram_", "targets_", "weights_")},
        "ridge_policy": {name: ridge[name] for name in ("rng_", "fitted_at_")}
        | dict(zip(("seen_", "missed_", "missed_at_fit_"), ridge["tally_"], strict=True)),
        "mixer": {
            "weights_": weights[:-1],
            "squares_": np.pad(squares[:-1], ((0, 0), (0, 1)), constant_values=1),
            "static_": weights[-1],
        },
        "history": {
            "labels_": presence["labels_"],
            "runs_": np.zeros_like(presence["labels_"]),
            "continued_": np.zeros(32),
            "ended_": np.zeros(32),
            "recent_rates_": rates[:, 0].copy(),
            "long_rates_": rates[:, 1].copy(),
        },
        "presence": dict(zip(("log_pace_", "absent_after_", "mistaken_", "mistaken_at_"), by_class[1:5], strict=True))
        | {"seen_": by_class[0].astype(np.int64), "arrivals_": by_class[5:].T.copy(), "returns_": class_returns},
        "drift": {name: values.copy() for name, values in errors.items()},
    }


def _quick_settings_from_1(old: State) -> State:
    """The settings that go with `_quick_from_1`."""
    without = ["neighbours" if kind == "recency" else kind for kind in old["method"]["without"]]
    return old | {"method": {"type": "Quick", "without": without}, "preset": old["preset"] and "quick"}


def _kept_from_1(store: State, now: int, window: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A format-1 store's learned rows and classes, each once and the latest last; then its held-out ones."""
    labels, rows, recent = store["labels_"].astype(np.int64), store["rows_"], store["in_window_"]
    remembered, held = store["tallies_"][:, 0].sum(axis=1).tolist()
    held_from = len(labels) - min(len(labels) // 8, 500)
    y = np.concatenate([labels[:recent], labels[window:][:remembered], labels[held_from:][:held]])
    latest = [slot for slot in (np.arange(now - recent, now) % window).tolist() if y[slot] >= 0]
    copies, earlier = Counter((y[slot], rows[slot].tobytes()) for slot in latest), []
    for slot in range(recent, recent + remembered):  # a row of the window may be in the memory too
        copies[key := (y[slot], rows[slot].tobytes())] -= 1
        earlier += [slot] if copies[key] < 0 else []
    order = np.array(earlier + latest, np.intp)
    return rows[order], y[order], rows[recent + remembered :], y[recent + remembered :]


def _ensemble_from_1(old: State, counts: np.ndarray, owners: list[str]) -> State:
    """The rows and sums of a format-1 `Ensemble`, from which today's fits itself when it is first asked."""
    store, _, features = _without_units(old)
    x, y, held_x, held_y = _kept_from_1(store, int(old["presence"]["clock_"][0]), len(old["guesses_"]))
    seen, counts = counts, counts - np.bincount(held_y, minlength=len(counts))
    kept, ranks = np.bincount(y, minlength=len(counts)), np.zeros(len(y))
    for label, rows in enumerate(kept):
        ranks[y == label] = np.arange(rows)
    has_all = len(y) >= 0.9 * counts.sum()  # then the sums are made from the rows, so that folds can leave rows out
    preferences, stands_for = counts / 2 + 1, counts / np.maximum(kept, 1)  # as an even sample of each class
    clock, random = np.cumsum(np.diff(y, prepend=-1) != 0), np.random.default_rng(old["rng_"])
    return {
        "rng_": old["rng_"],
        "roles_": ["category" if own else "number" for own in store["categorical_"]],
        "owners_": owners,
        "table_": np.zeros(0),
        "fitted": None,
        "sample": {
            "rng_": random.integers(2**63, size=1, dtype=np.uint64),
            "size_": len(y),
            "waiting_": 0,
            "serial_": int(counts.sum()),
            "clock_": int(clock.max(initial=0)),
            "last_label_": int(y[-1]) if len(y) else -1,
            "counts_": counts,
            "totals_": counts.astype(np.float64),
            "thresholds_": (preferences * stands_for).astype(np.float32),
            "rows": {
                "x": x,
                "y": y.astype(np.int16),
                "weight": np.ones(len(y)),
                "serial": np.arange(counts.sum() - len(y), counts.sum()),
                "clock": clock,
                "preference": preferences[y].astype(np.float32),
                "priority": ((preferences * stands_for)[y] / (1 - random.random(len(y)))).astype(np.float32),
                "ridge_weight": has_all / np.sqrt(ranks + 20),
            },
        },
        "held": {"x_": held_x, "y_": held_y, "count_": len(held_y), "tally_": store["tallies_"][1], "seen_": seen},
        "history": {
            "rng_": old["ridge"]["rng_"],
            "columns_": np.arange(len(owners)),
            "features": features,
            "departed": {name: old["ridge"][name] * (not has_all) for name in ("gram_", "targets_", "weights_")},
        },
    }


def _filling_from_1(method: State, firsts: list[int]) -> State:
    """How often each column had a value, going by the kept rows. Their order is lost, so all gaps count as one."""
    rows = method["store"]["rows_"] if "store" in method else method.get("held", {}).get("x_", ())
    gaps = np.isnan(rows[:, firsts]).sum(axis=0) if len(rows) else np.zeros(len(firsts), np.int64)
    return {"rows": len(rows), "tallies": [(len(rows) - gaps).tolist(), [0] * len(firsts), gaps.tolist()]}


def _from_1(old: State) -> State:
    """The schema and the untyped sections become parts, and a column takes one slot whatever its features."""
    sections, columns = old["sections"], old["schema"]["columns"]
    files, ledger, undo, served = (sections.get(name, {}) for name in ("files", "ledger", "undo", "serving"))
    used = [column for column in columns if column["slot"] is not None]
    firsts = [column["slot"] for column in used]
    for slot, column in enumerate(used):
        column["slot"] = slot
    derivations = {"number": "number", "category": "category", "address": "octets"}
    sources = [{"column": c["name"], "derivation": derivations.get(c["kind"], "hour and weekday")} for c in used]
    no_scores = {"classes": np.zeros(0, np.int16), "scores": np.zeros(0, np.float32), "files": np.zeros(0, np.int32)}
    no_misses = {"misses": np.zeros((0, 2), np.float32), "shifts": np.zeros(5)}
    settings, method = old["settings"], old["method"]
    if settings["method"]["type"] == "Ensemble" and old["shared"]:  # which has no rows to refit from
        settings, method = _quick_settings_from_1(settings), _quick_from_1(method)
    elif settings["method"]["type"] == "Ensemble":
        widths = {"octets": 4, "hour and weekday": 2}
        owners = [own["column"] for own in sources for _ in range(widths.get(own["derivation"], 1))]
        without = [name for name in settings["method"]["without"] if name == "ridge"]
        settings = settings | {"method": {"type": "Ensemble", "without": without}}
        method = _ensemble_from_1(method, np.array(old["counts"]["classes"], np.int64), owners)
    return {
        "settings": settings,
        "encoder": {
            "rich": False,
            "columns": columns,
            "headerless": files.get("columns", []),
            "optional": files.get("optional", []),
            "filling": _filling_from_1(old["method"], firsts),
            "sightings": [],
        },
        "features": {"history": [], "sources": sources},
        "history": None,
        "traffic": {"names": [], "rows": np.zeros((0, 0)), "serials": np.zeros(0, np.int64), "counts": [0, 0, 0, 0]},
        "target": {
            "classes": old["schema"]["classes"],
            "counts": old["counts"]["classes"],
            "unlabelled": old["counts"]["unlabelled"],
            "weight_column": None,
            "declared": [],
        },
        "opening": None if columns or old["schema"]["classes"] else {},
        "method": method,
        "monitor": {
            "alerts": sections.get("alerts", no_scores),
            "calibration": no_misses | {"waiting": [], "power": 1.0, "lean": 0.5, "last_error": 0.0, "unjudged": 0},
            "leaks": files.get("leaks", {}),
            "reliance": [],
        },
        "bookkeeping": {
            "identity": None,
            "files": ledger.get("entries", []),
            "waiting_rows": ledger.get("masks", {}),
            "observed": [],
            "scores": [],
            "row_marks": np.zeros(0, np.uint16),
            "used_verdicts": np.zeros(0, np.uint64),
            "undo_steps": undo.get("kept"),
            "undo_states": undo.get("states", []),
            "last_step": None,
            "served_runs": {},
            "served_lessons": served.get("lessons", 0),
            "served_ids": served.get("ids", np.zeros(0, np.uint64)),
        },
        "shared": old["shared"],
    }


_STEPS: list[Callable[[State], State]] = [_from_1]
VERSION = len(_STEPS) + 1


def migrated(state: State, version: int) -> State:
    """A model's state in today's format."""
    for step in _STEPS[version - 1 :]:
        state = step(state)
    return state
