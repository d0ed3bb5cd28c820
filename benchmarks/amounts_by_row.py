"""The preset `quick` on numeric targets, with each label at once, beside MOA and River. Needs Java.

python benchmarks/amounts_by_row.py DATA_FOLDER [--names NAME...] [--sides SIDE...] [--rows N]

Each row is predicted and then learned. The errors are computed here, and a peer is asked with a row whose label is 0.
Peers get a calendar and coded categories. Every side's input is made ready before the clock starts.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jpype.config
import numpy as np
import polars as pl
from amounts import NAMES
from contestants import prepared

import everlearn

jpype.config.destroy_jvm = False  # it would wait for ever for MOA's idle threads
Side = Callable[[pl.DataFrame, list[float]], Iterator[float]]  # makes ready, and then gives the predictions


def for_peers(table: pl.DataFrame) -> np.ndarray:
    times = pl.selectors.temporal().cast(pl.Datetime)
    calendar = (getattr(times.dt, unit)().name.suffix(unit) for unit in ("hour", "weekday", "month"))
    return prepared(table.with_columns(*calendar, times.dt.epoch("s")))


def one_by_one(model, rows: list[dict], y: list[float]) -> Iterator[float]:
    for row, label in zip(rows, y, strict=True):
        yield model.predict_one(row)
        model.learn_one(row, label)


def own(table: pl.DataFrame, y: list[float]) -> Iterator[float]:
    rows = table.to_dicts()
    list(one_by_one(everlearn.Regressor("quick"), rows[:2_000], y[:2_000]))  # loads the kernels
    return one_by_one(everlearn.Regressor("quick"), rows, y)


def river(table: pl.DataFrame, y: list[float]) -> Iterator[float]:
    from river.forest import ARFRegressor

    return one_by_one(ARFRegressor(seed=0), pl.DataFrame(for_peers(table)).to_dicts(), y)


def moa(name: str, table: pl.DataFrame, y: list[float]) -> Iterator[float]:
    from capymoa import regressor
    from capymoa.core import RegressionInstance
    from capymoa.stream import NumpyStream

    x = for_peers(table)
    schema = NumpyStream(x, np.array(y), target_type="numeric").get_schema()
    model, instance = getattr(regressor, name)(schema=schema), partial(RegressionInstance.from_array, schema)
    pairs = [(instance(row, 0.0), instance(row, label)) for row, label in zip(x, y, strict=True)]
    for asked, taught in pairs:
        _ = asked.java_instance, taught.java_instance

    def predictions() -> Iterator[float]:
        for asked, taught in pairs:
            yield model.predict(asked)
            model.train(taught)

    return predictions()


SIDES: dict[str, Side] = {
    "everlearn": own,
    "SOKNL": partial(moa, "SOKNL"),
    "ARF-Reg": partial(moa, "AdaptiveRandomForestRegressor"),
    "SGBR": partial(moa, "StreamingGradientBoostedRegression"),
    "River": river,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--names", nargs="+", default=NAMES)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=list(SIDES))
    parser.add_argument("--rows", type=int)
    args = parser.parse_args()
    for name in args.names:
        table = pl.read_parquet(args.folder / f"{name}.parquet", n_rows=args.rows)
        y = table.drop_in_place("label").cast(pl.Float64).to_numpy()
        for side in args.sides:
            predictions, start = SIDES[side](table, y.tolist()), time.perf_counter()
            found = np.array(list(predictions), np.float64)
            rate = len(y) / (time.perf_counter() - start)
            found = np.where(np.isfinite(found), found, np.append(0, y[:-1]))  # no answer counts as the last label
            rmse = np.sqrt(np.mean((found - y)[1:] ** 2))
            print(f"{name:20}{side:10} RMSE {rmse:12,.3f}{rate:10,.0f} rows/s", flush=True)


if __name__ == "__main__":
    main()
