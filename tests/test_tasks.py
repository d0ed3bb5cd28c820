"""Work on Ray gives what it gives without. The cluster is real, and on loopback."""

import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from live_server import synthetic
from loopback_cluster import two_nodes

from everlearn.cli import predict, predict_on_ray
from everlearn.cli.answers import Request
from everlearn.cli.synthetic import flows
from everlearn.errors import EverlearnError
from everlearn.tables.files.source import ReadOptions
from everlearn.tasks import connected, run_tasks

FILES = [f"day{day}.csv" for day in range(6)]


@pytest.fixture
def days(cli):
    for day, name in enumerate(FILES):
        flows(day, ["DoS", "PortScan"]).write_csv(name)
    cli("learn day0.csv --target Label --model m")


def test_without_ray_the_jobs_run_here_in_order():
    assert list(run_tasks(lambda job: (job, os.getpid()), "ab")) == [("a", os.getpid()), ("b", os.getpid())]


def test_a_pipe_is_refused(cli):
    assert "--ray needs files" in cli("predict - --model m --ray local", ok=False).err


@pytest.mark.extras
def test_a_wrong_address_is_refused():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(EverlearnError, match="Cannot use the Ray cluster"):
            list(run_tasks(abs, [1], f"127.0.0.1:{silent.getsockname()[1]}"))
    with pytest.raises(EverlearnError, match="HOST:PORT"):
        list(run_tasks(abs, [1], "nonsense"))


@pytest.mark.extras
def test_a_local_ray_stays_on_loopback_and_runs_no_dashboard():
    script = """if True:
        from everlearn.tasks import connected
        with connected("local") as ray:
            print(ray.nodes()[0]["NodeManagerAddress"], *ray._private.worker._global_node.all_processes)
    """
    environment = os.environ | {"RAY_AUTH_TOKEN": os.urandom(16).hex()}
    said = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True, timeout=120).split()
    assert said[0] == "127.0.0.1" and "raylet" in said and "dashboard" not in said


@pytest.mark.extras
class TestOnTwoNodes:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster():
        with two_nodes() as nodes, connected(nodes.address):
            yield nodes

    def test_tasks_keep_their_order_and_outlive_a_worker(self, cluster, tmp_path):
        def double(array):
            if array[0] == 2 and not (tmp_path / "killed").exists():
                (tmp_path / "killed").touch()
                os.kill(os.getpid(), signal.SIGKILL)
            array *= 2  # a job is the worker's own to change
            return array

        results = run_tasks(double, [np.full(100_000, job) for job in range(5)], cluster.address)
        assert [result[-1] for result in results] == [0, 2, 4, 6, 8]
        assert (tmp_path / "killed").exists()

    def test_a_users_error_arrives_as_it_was_raised(self, cluster):
        def refuse(job):
            raise EverlearnError(f"Job {job} is wrong.")

        with pytest.raises(EverlearnError, match=r"^Job 1 is wrong\.$"):
            list(run_tasks(refuse, [1], cluster.address))

    def test_a_grid_gives_the_local_results(self, cluster, cli):
        table = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), ["a", "b", "quality"])
        table.with_columns(label=np.where(table["a"] > 0, "white", "red")).write_csv("wine.csv")
        for command in (
            "reproduce tril3 --data . --only wine --seeds 1 --output {}",
            "evaluate wine.csv --target label --method ensemble --method clean --no-refit --json",
        ):
            here, there = cli(command.format("here")).out, cli(command.format("there"), "--ray", cluster.address).out
            assert without_costs(here) == without_costs(there)

    def test_the_documented_actors_learn_a_model_each(self, cluster, tmp_path):
        page = (Path(__file__).parents[1] / "docs" / "scaling-out.md").read_text()
        names = {"__name__": "__main__"}
        exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
        rows, labels = synthetic(200)
        sites = names["learn_everywhere"](tmp_path, {"north": (rows, labels), "south": (rows, ["one"] * 200)})
        answers = names["ray"].get([site.predict.remote([{"a": 0.95}]) for site in sites.values()])
        for site in sites.values():
            names["ray"].kill(site)
        assert answers == [["high"], ["one"]]

    def test_predict_writes_and_says_the_same(self, cluster, cli, days):
        flows(9, ["DoS"]).with_columns(extra=1).write_csv("day4.csv")
        flows(9, ["DoS"]).with_columns(extra=1).write_parquet("day5.parquet")
        command = "predict day*.* --model m --keep 'Flow ID' --probabilities --threshold DoS=0.2"
        assert cli(command, "--ray", cluster.address) == cli(command)
        Path("day3.csv").write_text("x,y\n1,2\n")
        assert cli(command, "-o", "out.csv", "--ray", cluster.address, ok=False) == cli(command, "-o", "x", ok=False)
        assert not Path("out.csv").exists()

    def test_killing_a_worker_and_a_node_loses_and_doubles_no_row(self, cluster, days, tmp_path, monkeypatch):
        frames, answers = predict_on_ray._frames, predict_on_ray._score_file

        def dying(job, work):
            for number, part in enumerate(answers(job, work)):
                yield part
                if (job["path"], number) == ("day1.csv", 3) and not (tmp_path / "killed").exists():
                    (tmp_path / "killed").touch()
                    os.kill(os.getpid(), signal.SIGKILL)

        def losing_a_node(*arguments):
            for number, frame in enumerate(frames(*arguments)):
                if number == 1:
                    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
                yield frame

        monkeypatch.setattr(predict_on_ray, "_score_file", dying)
        monkeypatch.setattr(predict_on_ray, "_frames", losing_a_node)
        monkeypatch.setattr(predict_on_ray, "_BLOCK_BYTES", 1_000)  # so that part of the file has been handed over
        options = ReadOptions(block_bytes=1 << 16)
        predict.run(FILES, Path("m"), Request(["Flow ID"], output=Path("here.csv")), options)
        predict_on_ray.run(FILES, Path("m"), Request(["Flow ID"], output=Path("there.csv")), options, cluster.address)
        assert (tmp_path / "killed").exists() and not cluster.worker_nodes
        assert Path("there.csv").read_bytes() == Path("here.csv").read_bytes()
        assert pl.read_csv("there.csv")["Flow ID"].to_list() == list(range(36_000))


def without_costs(text):
    return re.sub(r'"(seconds|bytes)": [^,\n}]+', "", text)
