"""The command line's start-up times, and its peak memory on a file and on one ten times as long. Unix only.

python benchmarks/command_line.py [--rows N] [--method NAME] [--skip-compile]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_WRITE = "import sys, pathlib, generated_csv; generated_csv.write_flows(pathlib.Path(sys.argv[1]), int(sys.argv[2]))"


def generated(folder: str, rows: int) -> str:
    """Written by another process: a child's peak memory starts from that of its parent, which must stay small."""
    path = str(Path(folder, f"{rows}.csv"))
    subprocess.run([sys.executable, "-c", _WRITE, path, str(rows)], cwd=Path(__file__).parent, check=True)
    return path


def run(*arguments: str, **environment: str) -> tuple[float, float]:
    """The seconds and peak megabytes of one command."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "everlearn", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--method", default="clean")
    parser.add_argument("--skip-compile", action="store_true", help="leave out the run with an empty kernel cache")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:

        def learn(file: str, **environment: str) -> tuple[float, float]:
            options = "--target", "Label", "--method", args.method, "--model", f"{file}.everlearn"
            return run("learn", file, *options, **environment)

        small = generated(folder, 1_000)
        if not args.skip_compile:
            print(f"first learn, compiling {learn(small, NUMBA_CACHE_DIR=str(Path(folder, 'cache')))[0]:6.2f} s")
        learn(small)
        for name, arguments in {"--help": (), "predict": (small, "--model", f"{small}.everlearn")}.items():
            print(f"{name:22} {min(run(name, *arguments)[0] for _ in range(3)):6.2f} s")
        peaks = []
        for rows in (args.rows // 10, args.rows):
            seconds, peak = learn(generated(folder, rows))
            peaks.append(peak)
            print(f"learn {rows:>11,} rows {seconds:6.2f} s, peak {peak:,.0f} MB")
    print(f"peak memory ratio {peaks[1] / peaks[0]:.2f}")


if __name__ == "__main__":
    main()
