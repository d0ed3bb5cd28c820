"""`evaluate` beside `learn` on one file, and its memory and report on a file a tenth as long. Unix only.

python benchmarks/evaluate.py [--rows N] [--method NAME] [--rounds N]
"""

import argparse
import statistics
import tempfile
from pathlib import Path

from command_line import generated, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--method", default="ensemble")
    parser.add_argument("--rounds", type=int, default=1)
    args = parser.parse_args()
    options = "--target", "Label", "--method", args.method
    with tempfile.TemporaryDirectory() as folder:
        short, long = generated(folder, args.rows // 10), generated(folder, args.rows)
        peaks, sizes = [], []
        for file in short, long:  # also warms the kernel cache and the file cache
            peaks.append(run("evaluate", file, *options, "--no-refit", "--report", f"{file}.html")[1])
            sizes.append(Path(f"{file}.html").stat().st_size / 1e3)
        learn, evaluate = [], []
        for number in range(args.rounds):
            learn.append(run("learn", long, *options, "--model", f"{long}.{number}.everlearn")[0])
            evaluate.append(run("evaluate", long, *options, "--no-refit")[0])
    learning, evaluating = statistics.median(learn), statistics.median(evaluate)
    print(f"{args.rows:,} rows: learn {learning:.1f} s, evaluate {evaluating:.1f} s, ratio {evaluating / learning:.2f}")
    for name, (few, many), unit in ("peak memory", peaks, "MB"), ("report", sizes, "kB"):
        print(f"{name}: {few:,.0f} {unit}, and {many:,.0f} {unit} on ten times the rows, ratio {many / few:.2f}")


if __name__ == "__main__":
    main()
