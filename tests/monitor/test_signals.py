import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from recording import state_of

from everlearn import EverlearnError, Learner
from everlearn.methods.presets import PRESETS
from everlearn.monitor import alerts
from everlearn.monitor.landmarks import Landmarks

RULES = {"sum": lambda a, b: a + b > 0, "both": lambda a, b: (a > -0.5) & (b > -0.5)}


def noise(rows, seed=0, columns=12):
    return pl.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns)), [f"c{j}" for j in range(columns)])


@pytest.mark.parametrize("preset", list(PRESETS))
@pytest.mark.parametrize("rule", list(RULES))
def test_the_deciding_columns_lead_the_explanation(preset, rule):
    frame = noise(6_000)
    model = Learner(preset).fit(frame, RULES[rule](frame["c3"], frame["c8"]))
    before = state_of(model)
    share = np.mean([set(names[:2]) == {"c3", "c8"} for names in model.explain(noise(1_000, 1))])
    assert share >= 0.95 and state_of(model) == before


@pytest.mark.parametrize("preset", list(PRESETS))
def test_novelty_is_a_share_of_known_rows(preset):
    frame, later = noise(3_000).with_columns(proto=pl.lit("tcp")), noise(500, 1).with_columns(proto=pl.lit("tcp"))
    model = Learner(preset).fit(frame, frame["c0"] > 0)
    known, strange = (
        model.novelty(later),
        later.with_columns(c5=pl.col("c5") + 1e4, c6=-1e300, c7=None, proto=pl.lit("x")),
    )
    assert 0.35 < known.mean() < 0.65 and known.min() >= 0
    assert 0.99 < model.novelty(strange).min() <= model.novelty(strange).max() <= 1
    assert model.novelty(later[7:8]) == pytest.approx(known[7], abs=1e-6)
    model.partial_fit(pl.concat([strange] * 2), np.ones(1_000, bool))
    assert model.novelty(strange).mean() < 0.9


def test_distances_match_a_plain_search():
    landmarks, points = np.split(np.random.default_rng(0).normal(size=(500, 128)).astype(np.float32), [200])
    plain = np.linalg.norm(points[:, None] - landmarks, axis=2).min(axis=1)
    np.testing.assert_allclose(Landmarks(landmarks, 128).search(points)[0], plain, rtol=1e-5)


def test_a_model_without_rows_says_so():
    model = Learner(max_rows=0).fit(noise(200), np.arange(200) % 2)
    for ask in (model.novelty, model.explain):
        with pytest.raises(EverlearnError, match="holds none"):
            ask(noise(1))


def test_the_columns_beside_the_prediction(cli):
    def write(seed, rows):
        frame = noise(rows, seed, 4).with_columns(proto=pl.Series(["tcp", "=udp"] * (rows // 2)))
        risk = (
            frame["c0"] + 2 * (frame["proto"] == "tcp").to_numpy() + np.random.default_rng([seed, 1]).normal(size=rows)
        )
        frame.with_columns(y=np.where(risk > 2, "bad", "ok")).write_csv(f"{seed}.csv")
        return f"{seed}.csv"

    cli("learn -t y -m m", write(0, 3_000))
    alerting = "predict -m m --normal OK --false-alarms"
    assert "needs 300 rows of 'ok'" in cli(alerting, 0.01, "0.csv", ok=False).err
    cli("learn -m m", write(1, 6_000))
    assert "needs 30,000 rows" in cli(alerting, 0.0001, "0.csv", ok=False).err
    shown = cli(
        alerting,
        0.05,
        write(2, 6_000),
        *["--probabilities", "--novelty", "--explain", "--keep", "y", "--format", "jsonl"],
    )
    out, given = pl.read_ndjson(io.StringIO(shown.out)), pl.read_csv("2.csv", infer_schema=False)
    assert out.columns[:8] == ["y", "prediction", "p_bad", "p_ok", "alert", "novelty", "reason_1", "value_1"]
    assert ((out["p_bad"] > 0.5) == (out["prediction"] == "bad")).all()
    assert 0.025 < out.filter(y="ok")["alert"].mean() < 0.1 < out.filter(y="bad")["alert"].mean()
    for row, cells in zip(out.head(200).to_dicts(), given.head(200).to_dicts(), strict=True):
        assert all(row[f"value_{n}"] == cells[row[f"reason_{n}"]] for n in (1, 2, 3))
    Path("empty.csv").write_text(",".join(given.columns) + "\n")
    assert cli("predict empty.csv -m m --explain --novelty").out.startswith("prediction,novelty,reason_1")


def test_kept_scores_are_bounded_even_and_free_of_the_chunking(monkeypatch):
    monkeypatch.setattr(alerts, "_A_FILE", 100)
    monkeypatch.setattr(alerts, "_MOST", 150)
    y, kept = (np.arange(1_000) % 100 == 0).astype(np.int64), []
    for step in (7, 1_000):
        scores = alerts.FileScores()
        for start in range(0, 1_000, step):
            scores.add(y[start : start + step], 2, lambda rows, start=start: np.outer(1 - (start + rows) / 1e3, [1, 1]))
        kept.append(alerts.AlertScores())
        kept[-1].add(scores)
    assert np.array_equal(kept[0].scores, kept[1].scores)
    assert np.median(kept[0].scores) == pytest.approx(0.5, abs=0.03)
    kept[0].add(scores)
    kept[0].add(scores)
    assert np.bincount(kept[0].classes).tolist() == [120, 30]


@pytest.mark.parametrize("nights", [1, 3])
def test_a_model_that_knows_one_class_alerts_by_novelty_and_says_what_is_odd(cli, nights):
    def traffic(seed, rows=2_000):
        return pl.DataFrame(np.random.default_rng(seed).normal(size=(rows, 8)), list("abcdefgh"))

    for night in range(nights):
        traffic(night).with_columns(y=pl.lit("benign")).write_csv("night.csv")
        cli("learn night.csv -t y -m m")
    pl.concat([traffic(9), traffic(10, 200).with_columns(pl.col("g") + 12)]).write_csv("today.csv")
    answers = pl.read_csv(cli("predict today.csv -m m --normal benign --false-alarms 0.01 --explain").out.encode())
    assert answers["alert"][:2_000].mean() < 0.03 and answers["alert"][2_000:].all()
    assert (answers["reason_1"][2_000:] == "g").all()
