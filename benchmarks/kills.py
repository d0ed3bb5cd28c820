"""Two writers race on one model and are killed at random moments. Unix only.

After every kill the model must load. After rerunning, it must equal an uninterrupted model of one of the two orders.

python benchmarks/kills.py [--kills N] [--rows N]
"""

import argparse
import contextlib
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

from everlearn import checkpoint
from everlearn.model import Model

_CHILD = """
import os, sys
from everlearn.cli import learn, main
print(flush=True)  # the imports are done, so kills fall in the work
os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
main(sys.argv[1:])
"""


def start(*runs: tuple[str, ...]) -> list[subprocess.Popen[bytes]]:
    """One `learn` for each tuple of files, once all are ready to work."""
    options = "--target", "y", "--model", "model", "--save-every", "0"
    commands = [[sys.executable, "-c", _CHILD, "learn", *files, *options] for files in runs]
    writers = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for command in commands]
    for writer in writers:
        writer.stdout.readline()
    return writers


def finish(writers: list[subprocess.Popen[bytes]]) -> int:
    """Wait for all. Returns how many had taken up an interrupted run."""
    notes = [writer.communicate()[1].decode() for writer in writers]
    if any(writer.returncode not in (0, -signal.SIGKILL) for writer in writers):
        sys.exit("A writer failed:\n" + "".join(notes))
    return sum("Carrying on" in text for text in notes)


def learned_state() -> bytes:
    """The model without its record of when files were learned."""
    state = Model.load("model").state()
    state["sections"] = {name: own for name, own in state["sections"].items() if name not in ("ledger", "undo")}
    checkpoint.write("state", state)
    return Path("state").read_bytes()


def reset() -> None:
    shutil.rmtree("model.history", ignore_errors=True)
    shutil.copy("base", "model")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--rows", type=int, default=20_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for seed, name in enumerate(("base.csv", "a1.csv", "a2.csv", "b.csv")):
            x = np.random.default_rng(seed).normal(size=(args.rows, 8))
            pl.DataFrame(x).with_columns(y=(x[:, 0] > 0) + 2 * (x[:, 1] > 1)).write_csv(name)
        finish(start(("base.csv",)))
        shutil.copy("model", "base")
        runs, orders, seconds = [("a1.csv", "a2.csv"), ("b.csv",)], {}, 0.0
        for name, order in ("a then b", runs), ("b then a", runs[::-1]):
            reset()
            for files in order:
                writers, began = start(files), time.perf_counter()
                finish(writers)
                seconds += (time.perf_counter() - began) / 2
            orders[learned_state()] = name
        moments, outcomes, kills, resumed = random.Random(0), Counter[str](), 0, 0
        while kills < args.kills:
            reset()
            for attempt in range(4):  # the last is left to finish
                writers = start(*runs)
                for writer in moments.sample(writers, 2) if attempt < 3 else ():
                    time.sleep(moments.uniform(0, seconds / 2))
                    writer.kill()
                    kills += writer.wait() == -signal.SIGKILL
                    Model.load("model")
                resumed += finish(writers)
            outcomes[orders.get(learned_state(), "WRONG")] += 1
    print(f"{kills} kills, the model loaded after each; {resumed} runs carried on; final states: {dict(outcomes)}")
    sys.exit("WRONG" in outcomes)


if __name__ == "__main__":
    main()
