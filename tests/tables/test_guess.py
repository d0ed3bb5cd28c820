import numpy as np
import polars as pl
import pytest

from everlearn import guess_kinds

ROWS = 300
SCATTERED = np.random.default_rng(0).permutation(10 * ROWS)[:ROWS]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("n", np.arange(ROWS), "identifier"),
        ("encounter_id", SCATTERED, "identifier"),
        ("token", [f"C{number:x}z" for number in SCATTERED], "identifier"),
        ("uid", ["Ca", "Cb"], "identifier"),
        ("id", SCATTERED + 0.5, "number"),
        ("bytes", SCATTERED, "number"),
        ("admission_type_id", SCATTERED % 6, "category"),
        ("size", [*map(str, SCATTERED), "oops", "?"], "number"),
        ("diagnosis", ["250.8", "428", "V27", "E909", "V45", "276", "414"] * 9, "category"),
        ("flags", ["02", "12"] * 99 + ["1b"], "category"),
        ("flags", ["12", "10"] * 99 + ["1b"], "category"),
        ("tcp_flags", [12, 10], "category"),
        ("PSH Flags", [0, 1], "number"),
        ("first", [*map(str, SCATTERED % 90), "250.8", "V27", "E909"], "category"),
        ("diag_1", [*map(str, SCATTERED % 90), "250.8", "V27"], "category"),
        ("diag", SCATTERED + 0.5, "number"),
        ("item", ["00060", "12345", "00071"], "category"),
        ("area", [f"{number:05}" for number in 7 * SCATTERED], "category"),
        ("cents", [f"{number:08}" for number in SCATTERED], "number"),
        ("size", [*map(str, SCATTERED), "007"], "number"),
        ("zip", [10_001, 94_110], "category"),
        ("Bytes", [f"{number / 10} M" if number % 2 else str(number) for number in SCATTERED], "number"),
        ("level", [f"<{number}" if number % 9 == 0 else str(number) for number in SCATTERED], "number"),
        ("price", ["$5", "$1,200.50"], "number"),
        ("network", ["3G", "4G", "5G"], "category"),
        ("call duration", ["0:01:30", "0:00:07"], "number"),
        ("spent", ["0:01:30", "1 day, 0:00:07"], "number"),
        ("opens", ["8:00:00", "9:30:00"], "time"),
        ("__index_level_0__", SCATTERED, "identifier"),
        ("Unnamed: 0.1", SCATTERED, "identifier"),
        ("index", SCATTERED, "identifier"),
        ("index", SCATTERED % 50, "number"),
        ("start", SCATTERED + 1_421_927_414, "time"),
        ("start", SCATTERED, "number"),
        ("serum", ["None", ">200", "Norm"], "category"),
        ("peer", ["10.0.0.1", "fe80::1", None], "ignored address"),
        ("Stime", SCATTERED + 1_421_927_414, "time"),
        ("tcp_base", SCATTERED + 1_421_927_414, "number"),
        ("time_in_hospital", SCATTERED % 9, "number"),
        ("seen", ["7/7/2017 3:30", "7/7/2017 3:31"], "ignored time"),
        ("seen", ["7/17/2017 3:30", "7/7/2017 3:31"], "month-first time"),
        ("seen", ["17/7/17", "7/7/17"], "day-first time"),
        ("seen", ["17/7/2017", "7/17/2017"], "ignored time"),
        ("seen", ["03.04.2021", "2021-04-05", "6 Apr 2021"], "time"),
        ("part", ["2020-55-01", "2020-56-01"], "ignored time"),
        ("title", [f"A tale of {number} cities" for number in SCATTERED], "text"),
        ("offence", [f"Theft of sort {number % 40}" for number in SCATTERED], "category"),
        ("order no", [f"AB {number}" for number in SCATTERED], "identifier"),
        ("version", ["1.2.10", "1.3.11"], "category"),
        ("spare", ["?", None], None),
    ],
)
def test_kinds(name, values, kind):
    assert guess_kinds(pl.DataFrame({name: values})).get(name) == kind
