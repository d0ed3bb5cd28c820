"""Every fenced block of the manual runs: those of one page in order, in one folder.

A `text` or `json` block directly after a `sh` or `python` block is the start of its output. There, `...` stands for
anything, and a figure with a decimal point may be 2% off.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path

import pytest
from live_server import served
from loopback_cluster import two_nodes

from everlearn.tasks import connected

CODE, OUTPUT = ("sh", "python"), ("text", "json")

# Commands that are only parsed, by how they begin.
EXEMPT = {
    "make ": "CI runs the targets itself, and this test runs inside one",
    "pip install ": "it changes the environment; `make test-all` installs every extra",
    "python benchmarks/": "it needs the data sets and the peers, and takes minutes",
    "export RAY_": "it sets up a cluster of several machines",
    "ray ": "it starts or stops a cluster of several machines; the pages run on one on loopback",
}
# What a command is run with, in place of what is too slow or never ends. Addresses are added as servers start.
STAND_INS = {
    "tail -f ": "cat ",
    "reproduce clean ": "reproduce clean --seeds 1 --epochs 1 ",
    "reproduce tril3 ": "reproduce tril3 --seeds 1 ",
}
BROKER = """
FIRST_OFFSET=0
kcat() { if [[ " $* " == *" -P "* ]]; then grep -c prediction; else cat eve.json; fi; }
"""
STARTS_EMPTY = {"tutorial.md", "numbers.md"}
MAKES_THE_MODEL = {"README.md", "commands.md"}


class Reader:
    """Does what a page says. Plain `everlearn` commands run in this process, and the rest in bash."""

    def __init__(self, cli, capsys, stack):
        self.cli, self.capsys, self.stack = cli, capsys, stack
        self.stand_ins, self.names = dict(STAND_INS), {"__name__": "__main__"}

    def join_cluster(self):
        """Before any block, so that neither a command nor a snippet starts a Ray of its own."""
        nodes = self.stack.enter_context(two_nodes())
        self.stack.enter_context(connected(nodes.address))
        self.stand_ins["10.0.0.1:6379"] = nodes.address

    def python(self, code, place):
        assert "ray.init(" not in code, "it would reach outside this machine"
        self.capsys.readouterr()
        exec(compile(code, place, "exec", dont_inherit=True), self.names)
        return self.capsys.readouterr().out

    def sh(self, code, place):
        subprocess.run(["bash", "-n"], input=code, text=True, check=True)
        commands = filter(None, code.replace("\\\n", "").splitlines())
        return "\n".join(self.command(line) for line in commands if not line.startswith(tuple(EXEMPT)))

    def command(self, line):
        for written, used in self.stand_ins.items():
            line = line.replace(written, used)
        assert not re.search(r"(--ray|curl) (?!local\b|127\.0\.0\.1:)", line), "it needs a stand-in on loopback"
        match shlex.split(line, comments=True):
            case ["cd", folder]:
                os.chdir(folder)
                return ""
            case ["everlearn", "serve", *arguments]:
                self.stand_ins["localhost:8000"] = f"127.0.0.1:{self.stack.enter_context(served(*arguments)).port}"
                return ""
            case ["everlearn", *arguments] if not re.search(r"[|<>&;$]", line):
                return self.cli(shlex.join(arguments)).out
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        shell = ["bash", "-euo", "pipefail", "-c", BROKER + line]
        return subprocess.check_output(shell, env=os.environ | {"PATH": path, "no_proxy": "*"}, text=True, timeout=300)


def agrees(shown, printed):
    shown, printed, figure = " ".join(shown.split()), " ".join(printed.split()), r"(\d+\.\d+)"
    parts = re.split(figure, shown)
    words = (".*?".join(map(re.escape, part.split("..."))) for part in parts[::2])
    found = re.match(figure.join(words), printed)
    return bool(found) and [*map(float, found.groups())] == pytest.approx([*map(float, parts[1::2])], rel=0.02)


def test_a_page_runs(runnable, parse, sample_files, cli, capsys, tmp_path):
    if runnable.name not in STARTS_EMPTY:
        model = shutil.ignore_patterns("ids.everlearn*") if runnable.name in MAKES_THE_MODEL else None
        shutil.copytree(sample_files, tmp_path, ignore=model, dirs_exist_ok=True)
    with ExitStack() as stack:
        reader = Reader(cli, capsys, stack)
        if re.search(r"^(import|from) ray\b|--ray (local|10\.)", runnable.read_text("utf-8"), re.MULTILINE):
            reader.join_cluster()
        for block, following in pairwise([*parse(runnable), None]):
            if block.type == "fence" and block.info in CODE:
                place = f"{runnable.name}, block at line {block.map[0] + 1}"
                printed = getattr(reader, block.info)(block.content, place)
                if following and following.type == "fence" and following.info in OUTPUT:
                    assert agrees(following.content, printed), f"{place} printed:\n{printed}"


def test_every_block_names_its_language(page, parse):
    blocks = [token for token in parse(page) if token.type in ("fence", "code_block")]
    assert not [f"line {block.map[0] + 1}" for block in blocks if block.info not in CODE + OUTPUT]


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("Read.\n3 rows:  99.0%\nSaved.", True),
        ("Read. 4 rows: 99.5%", False),
        ("Read. 3 rows: 90.0%", False),
        ("", False),
    ],
)
def test_only_what_is_unstable_may_differ(printed, same):
    assert agrees("...\n3 rows: 99.5%", printed) == same
