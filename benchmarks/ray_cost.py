"""What a row costs on a Ray worker, beside one process; and how fast one model learns. Synthetic flows; Unix only.

python benchmarks/ray_cost.py [--files N] [--rows N] [--method NAME]

The cluster has two one-core nodes on loopback. The cost of a row is the difference between a run on all the files and
a run on two of them, so that starting a run, which is reported apart, is left out.
"""

import argparse
import contextlib
import io
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from generated_csv import write_flows

from everlearn.cli import main as everlearn
from everlearn.tasks import connected

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback_cluster import two_nodes

_WORKERS = 2


def seconds(*arguments: object) -> float:
    """Of one command, run in this process."""
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        try:
            everlearn(list(map(str, arguments)))
        except SystemExit as end:
            if end.code:
                raise
    return time.perf_counter() - start


def cost(run: Callable[..., float], files: list[Path], rows: int) -> tuple[float, float]:
    """The seconds that a run costs whatever its size, and the seconds of each row."""
    run(*files[:_WORKERS])  # starts the workers, and loads the kernels
    few, many = run(*files[:_WORKERS]), run(*files)
    each = (many - few) / (rows * (len(files) - _WORKERS))
    return few - each * rows * _WORKERS, each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=16)
    parser.add_argument("--rows", type=int, default=200_000, help="of each file")
    parser.add_argument("--method", default="ensemble")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = [write_flows(folder / "0.csv", args.rows), *(folder / f"{n}.csv" for n in range(1, args.files))]
        for file in files[1:]:
            file.hardlink_to(files[0])
        learn = partial(seconds, "learn", "--target", "Label", "--method", args.method, "--model")
        learn(folder / "warm", write_flows(folder / "small.csv", 2_000))
        learned = args.rows / learn(folder / "model", files[0])
        predict = partial(seconds, "predict", "--model", folder / "model", "--output")
        _, alone = cost(partial(predict, folder / "here.out"), files, args.rows)
        with two_nodes() as cluster, connected(cluster.address):
            fixed, each = cost(partial(predict, folder / "there.out", "--ray", cluster.address), files, args.rows)
        if (folder / "here.out").read_bytes() != (folder / "there.out").read_bytes():
            sys.exit("The predictions on Ray differ from the local ones.")
    hours = 1e9 * each * _WORKERS / 3_600
    print(f"learn, one model        {learned:12,.0f} rows/s, or {learned * 86_400 / 1e9:.1f} billion rows a day")
    print(f"predict, one process    {1 / alone:12,.0f} rows/s")
    print(f"predict, two workers    {1 / each:12,.0f} rows/s, after {fixed:.1f} s for each run; the same output")
    print(f"each one-core worker    {1 / each / _WORKERS:12,.0f} rows/s")
    print(f"projection: 1 billion rows take {hours:.1f} core hours, or {60 * hours / 32:.1f} minutes on 32 workers")


if __name__ == "__main__":
    main()
