"""Undo, resuming, full disks, locks and endless pipes."""

import errno
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from recording import frozen

from everlearn import EverlearnError, Learner, checkpoint, load
from everlearn.model import Model
from everlearn.operation.locking import serving, turn
from everlearn.operation.reading import Reading
from everlearn.operation.update import Plan, Update
from everlearn.tables.files.source import ReadOptions


def write(name, seed, rows=300):
    x = np.random.default_rng(seed).random(rows)
    pl.DataFrame({"x": x, "y": np.where(x > 0.5, "high", "low")}).write_csv(name)
    return name


def test_undo_restores_the_very_file_a_bounded_number_of_times(cli):
    states = []
    for day in range(5):
        cli("learn -t y -m m", write(f"{day}.csv", day))
        states.append(Path("m").read_bytes())
    assert len(list(Path("m.history").iterdir())) == 3
    for day in (3, 2, 1):
        assert f"{day + 1}.csv" in cli("undo m").out
        assert Path("m").read_bytes() == states[day]
    assert "nothing to undo" in cli("undo m", ok=False).err
    assert "Learned 300 rows from 1 file" in cli("learn 1.csv 2.csv -m m").out


@pytest.mark.parametrize("fatal_lesson", [2, 5, 9])
def test_an_interrupted_run_carries_on_to_the_same_state(cli, monkeypatch, fatal_lesson):
    cli("learn -t y -m m", write("first.csv", 0))
    Path("twin").write_bytes(before := Path("m").read_bytes())
    plan = Plan([write("a.csv", 1, 1_600), write("b.csv", 2, 1_600)], ReadOptions(block_bytes=2_000), save_every=0)
    Update(Model.load("twin"), Path("twin"), plan).run()
    learn, lessons, notes = Reading.learn, iter(range(99)), []

    def dying(*arguments):
        if next(lessons) == fatal_lesson:
            raise KeyboardInterrupt
        learn(*arguments)

    monkeypatch.setattr(Reading, "learn", dying)
    with pytest.raises(KeyboardInterrupt):
        Update(Model.load("m"), Path("m"), plan).run()
    assert Path("m").read_bytes() == before
    Update(Model.load("m"), Path("m"), plan, notes.append).run()
    assert "Carrying on" in notes[0]
    states = [Model.load(name).state() for name in ("m", "twin")]
    for state in states:
        for entry in state["bookkeeping"]["files"]:
            del entry["when"]
        assert len(state["bookkeeping"].pop("scores")) == 1  # of the rows that the run itself read
    assert frozen(states[0]) == frozen(states[1])
    cli("undo m")
    assert Path("m").read_bytes() == before and not Path("m.history").exists()


@pytest.mark.parametrize("failing_sync", [0, 2])
def test_a_full_disk_leaves_the_old_model(cli, monkeypatch, failing_sync):
    cli("learn -t y -m m", write("a.csv", 0))
    before, syncs = Path("m").read_bytes(), iter(range(99))

    def sync(*_):
        if next(syncs) == failing_sync:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoint, "_sync", sync)
    error = cli("learn -m m", write("b.csv", 1), ok=False).err
    assert "Cannot write" in error and "No space left" in error
    assert Path("m").read_bytes() == before
    assert "nothing to undo" in cli("undo m", ok=False).err
    assert "600 rows in all" in cli("learn b.csv -m m").out


def test_saving_into_no_folder(tmp_path):
    with pytest.raises(EverlearnError, match="folder does not exist"):
        Learner().save(tmp_path / "absent" / "m")


def test_runs_take_turns(tmp_path):
    order, waiting = [], threading.Event()

    def second():
        with turn(tmp_path / "m", lambda text: waiting.set()):
            order.append("second")

    with turn(tmp_path / "m"):
        (thread := threading.Thread(target=second)).start()
        assert waiting.wait(30)
        order.append("first")
    thread.join()
    assert order == ["first", "second"] and not list(tmp_path.iterdir())


def test_a_served_model_is_left_alone(cli):
    cli("learn -t y -m m", write("a.csv", 0))
    with serving(Path("m")):
        for command in ("learn a.csv -m m --again", "undo m"):
            assert "being served" in cli(command, ok=False).err
    cli("learn a.csv -m m --again")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_endless_pipe_commits_while_silent_and_when_told_to_stop(cli, number):
    cli("learn -t y -m m", write("a.csv", 0))
    before = Path("m").read_bytes()
    command = [sys.executable, "-m", "everlearn", "learn", "-", "-m", "m", "--save-every", "0.5"]
    with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        (watchdog := threading.Timer(120, process.kill)).start()
        try:
            process.stdin.write(b"x,y\n" + b"0.1,low\n" * 30)
            assert any(b"Saved after 30 rows" in line for line in process.stderr)
            assert load("m").model_.rows == 330
            process.stdin.write(b"0.9,high\n" * 5 + b"0.9,hi")
            process.send_signal(number)
            assert process.wait() == 0
        finally:
            watchdog.cancel()
    assert (load("m").model_.rows, load("m").classes_.tolist()) == (335, ["high", "low"])
    cli("undo m")
    assert Path("m").read_bytes() == before
