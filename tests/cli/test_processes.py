"""What only shows in a process of its own."""

import re
import subprocess
import sys
import threading
from pathlib import Path

import numba
import pytest

from everlearn.cli.terminal import compile_note

COMMAND = [sys.executable, "-m", "everlearn"]


def imported(*arguments):
    run = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], *arguments], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return set(re.findall(r"\| +(\w+)$", run.stderr, re.MULTILINE))


@pytest.fixture
def model(cli):
    Path("f.csv").write_text("x,y\n1,only\n2,only\n")
    cli("learn f.csv -t y -m m")


def test_commands_import_only_what_they_use(model):
    assert not imported("--help") & {"numpy", "polars", "numba", "rich"}
    assert imported("predict", "f.csv", "-m", "m") & {"polars", "sklearn", "pandas"} == {"polars"}


def test_a_live_pipe_is_answered_row_by_row_until_its_reader_leaves(model):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", "-", "-m", "m", "--keep", "x"], bufsize=0, **pipes) as process:
        watchdog = threading.Timer(60, process.kill)
        watchdog.start()
        try:
            process.stdin.write(b"x\n1\n")
            assert [process.stdout.readline() for _ in range(2)] == [b"x,prediction\n", b"1,only\n"]
            process.stdin.write(b"2\n")
            assert process.stdout.readline() == b"2,only\n"
            process.stdout.close()
            process.stdin.write(b"3\n")
            process.stdin.close()
            assert b"Error" not in process.stderr.read()
        finally:
            watchdog.cancel()


def test_compiling_is_announced_once(capsys):
    with compile_note():
        assert not capsys.readouterr().err
        kernel = numba.njit(lambda x: x)
        kernel(1), kernel(1.0)
    assert capsys.readouterr().err.count("Compiling") == 1


def test_the_demo_remembers_every_attack_and_leaves_nothing_behind(cli):
    shown = cli("demo").out
    recalls = [float(share) for share in re.findall(r"([\d.]+)% of", shown)]
    assert "Synthetic" in shown and len(recalls) == 4 and min(recalls) > 90
    assert not list(Path().iterdir())
