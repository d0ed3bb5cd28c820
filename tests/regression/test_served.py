"""The server, on a numeric target. A crash is a service that is dropped without saving."""

import asyncio
import json

import numpy as np
import pytest
from amounts import prices, rmse
from recording import frozen

from everlearn.errors import EverlearnError
from everlearn.model import Model

pytestmark = pytest.mark.extras
FRAME, Y, TRUTH = prices(2_000)
ROWS = FRAME.to_dicts()


def started(path):
    from everlearn.serving.durable import DurableModel
    from everlearn.serving.service import Service

    return Service(DurableModel(path), 1_000)


def sent(route, **body):
    return asyncio.run(route(json.dumps(body).encode()))


@pytest.fixture(params=["ensemble", "quick"])
def service(request, tmp_path):
    Model(request.param, task="number").commit(tmp_path / "m", None)
    service = started(tmp_path / "m")
    assert sent(service.predict, rows=ROWS[:1], interval=0.9).predictions == [None]
    sent(service.learn, rows=ROWS[:1_500], labels=Y[:1_500].tolist())
    return service


def test_it_answers_learns_late_labels_and_recovers(service):
    from prometheus_client import generate_latest

    ids = list(range(500))
    answer = sent(service.predict, rows=ROWS[1_500:], ids=ids, interval=0.9)
    low, high = np.array(answer.intervals).T
    assert rmse(np.array(answer.predictions), TRUTH[1_500:]) < 2.5
    assert 0.8 < np.mean((low <= Y[1_500:]) & (Y[1_500:] <= high)) < 0.98
    assert sent(service.learn, ids=ids, labels=Y[1_500:].tolist()).learned == 500
    metrics = dict(
        line.split() for line in generate_latest(service.metrics.registry).decode().splitlines() if "#" not in line
    )
    assert float(metrics["everlearn_rolling_rmse"]) == pytest.approx(rmse(np.array(answer.predictions), Y[1_500:]))
    assert service.summary().task == "number"
    recovered, live = (
        own.durable.model.state() | {"bookkeeping": None} for own in (started(service.durable.path), service)
    )
    assert frozen(recovered) == frozen(live)


def test_refusals_leave_it_as_it_was(service):
    with pytest.raises(EverlearnError, match="no classes"):
        sent(service.predict, rows=ROWS[:1], probabilities=True)
    with pytest.raises(EverlearnError, match="row 2 has 'dear'"):
        sent(service.learn, rows=ROWS[:2], labels=[1, "dear"])
    with pytest.raises(EverlearnError, match="times what it expects"):
        sent(service.learn, rows=ROWS[1_500:], labels=(100 * Y[1_500:]).tolist())
    assert service.durable.model.rows == 1_500
