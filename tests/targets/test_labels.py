from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from reading_files import delimited, read
from recording import Recorder

from everlearn import Learner, load
from everlearn.model import Model

pytestmark = pytest.mark.usefixtures("recorder", "cli")
PAIRS = [[0, 1], ["0", "1"], [False, True], ["FALSE", "true"], [0.0, 1.0], [b"0", b"1"], [Decimal(0), Decimal("1.0")]]


@pytest.mark.parametrize("first", PAIRS, ids=str)
@pytest.mark.filterwarnings("ignore:The label")
def test_two_classes_in_any_spelling_stay_two(first):
    model = Learner(Recorder()).partial_fit([[0], [1]], first).flush()
    for labels in PAIRS:
        model.partial_fit([[0], [1]], labels)
    assert model.model_.method.y_.tolist() == [0, 1] * (1 + len(PAIRS))


def test_truth_values_in_a_later_file_are_the_same_classes_and_categories(cli):
    Path("monday").write_text("on,y\nTrue,1\nFalse,0\n")
    Path("tuesday").write_text("on,y\n0,False\n1,True\n")
    assert "Classes (2)" in cli("learn monday tuesday -t y -m m").out
    assert load("m").model_.method.x_[:, 0].tolist() == [0, 1, 1, 0]
    assert cli("predict tuesday -m m")[1:] == ("prediction\n0\n1\n", "")


def test_a_saved_model_keeps_classes_that_are_now_one():
    model = Model(Recorder())
    model.schema.target.restore(model.schema.target.state() | {"classes": ["True", 1, "False", 0], "counts": [1] * 4})
    assert model.schema.target.encode([1, "True", 0, "False"])[0].tolist() == [1, 0, 3, 2]


def test_late_labels_keep_whole_numbers_whole(cli):
    Path("flows").write_text("flow,x\n7,1.5\n8,2.5\n")
    Path("verdicts").write_text("flow,verdict\n7,0\n8,1\n")
    cli("learn flows --labels verdicts --on flow -t y -m m")
    assert cli("predict flows -m m --probabilities").out.splitlines()[:2] == ["prediction,p_0,p_1", "0,1.0,0.0"]


@pytest.mark.parametrize("word", ["No Label", "NeedManualLabel", "unlabeled", "#VALUE!", "\\N", "<NA>"])
def test_words_for_no_label_bring_no_class(word, cli):
    Path("monday").write_text("x,y\n1,a\n2,b\n")
    Path("tuesday").write_text(f"x,y\n1,{word}\n2,{word}\n")
    assert "skipped 2 unlabelled" in cli("learn monday tuesday -t y -m m").out
    assert load("m").partial_fit([{"x": 3}], [word]).classes_.tolist() == ["a", "b"]


def test_a_dash_is_a_class_unless_its_row_is_mostly_dashes():
    found = read("a,b,c,y\n1,2,3,+\n4,-,6,-\n7,-,-,-\n")
    assert (found.columns["y"], found.model.schema.target.unlabelled) == (["+", "-"], 1)
    assert read("a,y\n1,+\n2,-\n").columns["y"] == ["+", "-"]


def lesson(name, rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    by_size = 1 / np.arange(1, 201)
    return x, {
        "a score": lambda: (150 + 50 * x + 30 * rng.normal(size=rows)).round(),
        "a score that no column explains": lambda: rng.normal(200, 30, rows).round(),
        "a count": lambda: rng.poisson(np.exp(3 + x)),
        "a price in tens": lambda: 10 * np.exp(2.5 + 0.7 * x).round(),
        "classes from 0": lambda: rng.integers(200, size=rows),
        "classes from 1000": lambda: rng.integers(1_000, 1_200, rows),
        "classes numbered by size": lambda: rng.choice(200, rows, p=by_size / by_size.sum()),
        "scattered codes": lambda: rng.choice(rng.integers(10**6, size=200), rows, p=by_size / by_size.sum()),
        "grades": lambda: (10 + 3 * x).round(),
    }[name]().astype(int)


QUANTITIES = ["a score", "a score that no column explains", "a count", "a price in tens"]
NUMBERED = ["classes from 0", "classes from 1000", "classes numbered by size", "scattered codes", "grades"]


@pytest.mark.parametrize("rows", [440, 3_000])
@pytest.mark.parametrize("name", QUANTITIES)
def test_a_quantity_in_whole_numbers_is_taken_as_a_number(name, rows, cli):
    x, y = lesson(name, rows)
    pl.DataFrame({"x": x, "y": y}).write_csv("f")
    assert "Predicts a number" in cli("learn f -t y -m m --method quick").out


def test_a_quantity_that_shows_only_after_the_leading_rows_is_refused(cli):
    x, y = lesson("a count", 3_000)
    pl.DataFrame({"x": x, "y": y}).sort("y").write_csv("f")
    assert "looks like a quantity" in cli("learn f -t y -m m", ok=False).err
    assert not Path("m").exists()


@pytest.mark.parametrize("rows", [440, 3_000])
@pytest.mark.parametrize("name", NUMBERED)
def test_numbered_classes_are_not_taken_for_a_quantity(name, rows):
    x, y = lesson(name, rows)
    assert read(delimited({"x": x, "y": y})).model.classes == sorted(set(y))


@pytest.mark.parametrize("gap", ["NULL", "NA", "-", "(empty)"])
def test_a_placeholder_is_no_label_among_numbered_classes_only(gap, cli):
    assert read(f"x,y\n1.5,0\n2.5,{gap}\n3.5,1\n").model.classes == [0, 1]
    assert gap in read(f"x,y\n1.5,EU\n2.5,{gap}\n3.5,US\n").model.classes
