"""The two protocols, the baselines' parts, and resuming, on synthetic rows."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score

from everlearn.papers.clean import protocol as clean
from everlearn.papers.clean import settings as clean_settings
from everlearn.papers.data.dataset import Dataset
from everlearn.papers.data.intrusions import UNSW
from everlearn.papers.runs import Runner, split, stacked
from everlearn.papers.tril3 import protocol as tril3
from everlearn.papers.tril3 import settings as tril3_settings
from everlearn.papers.tril3.settings import HALF, NAIVE, OFFLINE, REPLAY, Momentum


@pytest.fixture
def data():
    x = np.random.default_rng(0).normal(size=(3_000, 4))
    y = (x[:, 0] + x[:, 1] > 0.8).astype(np.int64)
    y[:591] = 0  # CLeAN's first experience
    return Dataset(UNSW.name, x, y, None, "synthetic", UNSW.paper_rows)


def started(settings, data):
    method = settings.untrained()
    method.start(0, None)
    method.grow(data.layout)
    return method


def test_full_size_keeps_the_papers_numbers():
    whole = Dataset(UNSW.name, np.zeros((UNSW.paper_rows, 1)), np.zeros(UNSW.paper_rows), None, "", UNSW.paper_rows)
    assert [len(rows) for rows in clean_settings.experiences(whole)] == [500_000] * 5 + [40_047]
    method = clean_settings.methods(whole)["CLeAN", "replay"]
    assert (method.batch_size, method.strategy.draws, method.strategy.capacity) == (20_000, 20_000, 500_000)


def test_clean_scores_equal_scikit_learns_and_no_test_row_is_learned(data):
    method = started(clean_settings.methods(data, epochs=2)["global", "replay"], data)
    scores, random = clean.run(data, method, 0), np.random.default_rng(0)
    tests = [split(rows, random)[1] for rows in clean_settings.experiences(data)]
    pairs = [(data.y[rows], method.scores(data.x[rows])[:, 1]) for rows in tests]
    assert scores["accuracy"].shape == (6, 2) and np.isnan(scores["auroc"][0]).all()
    assert scores["accuracy"][-1, -1] == pytest.approx(np.mean([accuracy_score(y, p > 0.5) for y, p in pairs]))
    assert scores["auroc"][-1, -1] == pytest.approx(np.mean([roc_auc_score(y, p) for y, p in pairs if np.ptp(y)]))

    spoiled = replace(data, x=data.x.copy())
    spoiled.x[np.concatenate(tests)] = 1e6
    twins = [started(clean_settings.methods(data, epochs=1)["CLeAN", "replay"], data) for _ in range(2)]
    for own, twin in zip((data, spoiled), twins, strict=True):
        clean.run(own, twin, 0)
    assert np.array_equal(twins[0].scores(data.x), twins[1].scores(data.x))


def test_forgetting_within_an_experience_is_measured_from_the_ends_of_earlier_ones():
    ends = np.array([[0.9, np.nan, np.nan], [0.8, 0.95, np.nan], [0.85, 0.7, 0.99]])
    forgetting = clean.forgetting_by_epoch(np.stack([ends + 0.05, ends], axis=1))
    np.testing.assert_allclose(forgetting, [[np.nan, np.nan], [0.05, 0.1], [0.1, 0.15]])


def test_the_forgetting_phase_lacks_class_1_and_the_test_set_is_apart(data):
    train, first, second, test = tril3.phases(data, 3)
    assert (len(train), len(first), len(test)) == (2_700, 1_080, 300)
    assert data.y[first].any() and data.y[test].any() and not data.y[second].any()
    assert not set(test) & {*train, *first, *second} and not set(first) & set(second)


def test_prototypes_keep_the_class_that_naive_training_loses(data):
    methods = {name: started(method, data) for name, method in tril3_settings.methods(data).items()}
    scores = {name: tril3.run(data, method, 0) for name, method in methods.items()}
    train, first, second, test = tril3.phases(data, 0)
    predicted = methods[HALF].scores(data.x[test]).argmax(axis=1)
    assert scores[HALF]["last"][1] == pytest.approx(f1_score(data.y[test], predicted, average=None))
    assert scores[HALF]["last"][1, 1] > scores[NAIVE]["last"][1, 1] + 0.2
    for name, rows in (REPLAY, np.concatenate([first, second])), (OFFLINE, train):
        assert methods[name].normalizer.frame_[0] == pytest.approx(data.x[rows].mean(axis=0))


def test_momentum_follows_the_formula():
    optimizer, theta = Momentum(0.1, momentum=0.5), np.zeros(1, np.float32)
    optimizer.start()
    optimizer.grow(np.zeros(0, np.int64), 1)
    for gradient in (1, 2):
        optimizer.step(theta, np.float32([gradient]))
    assert theta[0] == pytest.approx(-0.1 - 0.25)


def test_an_interrupted_study_resumes_and_other_data_start_afresh(data, tmp_path):
    def interrupt(title, done, total):
        if done == 2:
            raise KeyboardInterrupt

    def run(data, folder):
        heard = []
        runs = Runner(folder, 3, progress=lambda title, done, total: heard.append(done)).run(tril3.run, data, methods)
        return heard, stacked(runs[HALF], "mean")

    methods = {HALF: tril3_settings.tril3(0.5)}
    with pytest.raises(KeyboardInterrupt):
        Runner(tmp_path, 3, progress=interrupt).run(tril3.run, data, methods)
    (heard, resumed), (_, unbroken) = run(data, tmp_path), run(data, tmp_path / "other")
    assert heard == [2, 3] and np.array_equal(resumed, unbroken) and not np.array_equal(*resumed[:2])
    next(tmp_path.glob("*.run")).write_bytes(b"cut short")
    assert run(data, tmp_path)[0] == [2, 3]
    assert run(replace(data, y=1 - data.y), tmp_path)[0] == [0, 1, 2, 3]


def test_runs_can_travel_to_other_processes(data, tmp_path, monkeypatch):
    def far_away(function, jobs, ray):
        assert ray == "local"
        return (pickle.loads(pickle.dumps(function))(pickle.loads(pickle.dumps(job))) for job in jobs)

    methods = {"one": clean_settings.methods(data, epochs=1)["global", "EWC"]}
    here = Runner(tmp_path / "here", 1).run(clean.run, data, methods)
    monkeypatch.setattr("everlearn.papers.runs.run_tasks", far_away)
    np.testing.assert_equal(Runner(tmp_path / "there", 1, "local").run(clean.run, data, methods), here)
