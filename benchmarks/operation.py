"""What `--novelty`, `--explain` and the forgetting guard cost, through the command line on a generated CSV file.

The commands run in this process, so that start-up time does not flatter the ratios.

python benchmarks/operation.py [--rows N] [--method NAME]
"""

import argparse
import contextlib
import io
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from generated_csv import write_flows
from timing import rates

from everlearn import cli
from everlearn.operation import update


def command(text: str) -> None:
    try:
        with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO())):
            cli.main(text.split())
    except SystemExit as ended:
        if ended.code:
            raise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--method", default="ensemble")
    args = parser.parse_args()

    def predict(option: str) -> Callable[[], int]:
        return lambda: command(f"predict flows.csv --model base --output scores.csv {option}") or args.rows

    def learn() -> int:
        shutil.copy("base", "model")
        return command("learn flows.csv --model model --again") or args.rows

    def unguarded() -> int:
        with mock.patch.object(update, "Guard", return_value=mock.MagicMock()):
            return learn()

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_flows(Path("flows.csv"), args.rows)
        command(f"learn flows.csv --target Label --model base --method {args.method}")
        speeds = rates({option: predict(option) for option in ("", "--novelty", "--explain")})
        speeds |= rates({"guarded": learn, "unguarded": unguarded})
    print(f"predict    {speeds['']:10,.0f} rows a second")
    for option in ("--novelty", "--explain"):
        print(f"{option:10} {speeds[''] / speeds[option]:10.2f} times as long")
    print(f"learn      {speeds['guarded']:10,.0f} rows a second")
    print(f"the guard  {1 - speeds['guarded'] / speeds['unguarded']:10.1%} of that time")


if __name__ == "__main__":
    main()
