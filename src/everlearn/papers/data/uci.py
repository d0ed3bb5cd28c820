"""The three data sets that TRIL3 takes from the UCI repository."""

import polars as pl

from everlearn.papers.data.columns import TARGET, column, complete, numbers, target, text
from everlearn.papers.data.dataset import Recipe
from everlearn.tables.files.source import ReadOptions

_UCI = "https://archive.ics.uci.edu/dataset"
_DEFAULTED = "default payment next month"


def _wine(file: str, table: pl.DataFrame) -> pl.DataFrame:
    """Class 1 is white: the paper's scores imply that it is the majority."""
    if file.endswith(("red", "white")):
        white = pl.Series(TARGET, [file.endswith("white")] * table.height, pl.Boolean)
    else:
        white = target(column(table, "label"), ("white",), ("red",))
    return complete(table.drop(column(table, "quality").name, "label", strict=False), white)


def _credit(file: str, table: pl.DataFrame) -> pl.DataFrame:
    labels = column(table, _DEFAULTED, _DEFAULTED.replace(" ", "."), "label")
    return complete(table.drop(labels.name, "ID", strict=False), target(labels, ("1",), ("0",)))


def _diabetes(file: str, table: pl.DataFrame) -> pl.DataFrame:
    """Class 1 is "not readmitted". The paper's own rows cannot be rebuilt from its description."""
    labels = column(table, "readmitted", "label")
    features = table.drop(labels.name, "encounter_id", "patient_nbr", strict=False)
    cells = [numbers(own).fill_null(0) if own.dtype.is_numeric() else text(own) for own in features]
    return pl.DataFrame([*cells, target(labels, ("no",), ("yes", "<30", ">30"))])


WINE = Recipe("Wine", 6_497, ["winequality-red", "winequality-white"], "wine", f"{_UCI}/186", _wine)
CREDIT = Recipe(
    "Credit Card",
    30_000,
    ["default of credit card clients"],
    "credit",
    f"{_UCI}/350 (save its xls as CSV)",
    _credit,
    ReadOptions(expected=["ID", _DEFAULTED]),
)
DIABETES = Recipe(
    "Diabetes (approximate)",
    49_761,
    ["diabetic_data"],
    "diabetes",
    f"{_UCI}/296",
    _diabetes,
    ReadOptions(as_text=["diag_1", "diag_2", "diag_3"]),
    draw=True,
)
