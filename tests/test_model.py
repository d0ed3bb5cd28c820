import numpy as np
import pytest
from recording import Recorder, frozen

from everlearn import EverlearnError
from everlearn.model import Model

ROWS = [{"b": 1, "c": "red"}, {"b": 2, "c": "blue"}, {"b": 3, "a": 7}, {"b": 4, "c": "gold"}]
LABELS = ["u", "u", "u", "v"]


def test_the_method_hears_of_columns_and_classes_at_their_row():
    model = Model(Recorder())
    model.learn(model.encode(ROWS, LABELS))
    assert model.method.growth_ == [[0, 2, 1], [2, 3, 1], [3, 3, 2]]
    assert model.schema.feature_names() == ("b", "c", "a")
    assert model.class_counts == [3, 1]


def test_one_encoding_serves_scoring_and_learning():
    model, twin = Model(Recorder()), Model(Recorder())
    batch = model.encode(ROWS, LABELS)
    for row in range(len(ROWS)):
        model.learn(batch.part(row, row + 1))
        np.testing.assert_array_equal(batch.as_known(model.schema), model.encode(ROWS).x)
    twin.learn(twin.encode(ROWS, LABELS))
    assert frozen(model.state()) == frozen(twin.state())


def test_a_batch_whose_numbering_is_out_of_date_is_refused():
    model = Model(Recorder())
    first, second = model.encode(ROWS[:1], ["u"]), model.encode(ROWS[1:2], ["v"])
    model.learn(first)
    with pytest.raises(EverlearnError, match="must be learned before"):
        model.learn(second)


def test_sections_are_saved(tmp_path):
    model = Model(Recorder())
    model.sections["guard"] = {"rows": np.eye(2), "runs": 3}
    model.save(tmp_path / "m")
    assert frozen(Model.load(tmp_path / "m", Recorder()).sections) == frozen(model.sections)
