"""The data preparations, on the heads of the published files."""

import shutil

import numpy as np
import polars as pl
import pytest

from everlearn.errors import EverlearnError
from everlearn.papers.clean.settings import experiences
from everlearn.papers.data.folder import datasets
from everlearn.papers.data.intrusions import CICIDS_DDOS, CICIDS_WEEK, UNSW, UNSW_COLUMNS
from everlearn.papers.data.uci import CREDIT, DIABETES, WINE


def load(recipe, folder):
    (data,) = datasets([recipe], folder, [], lambda text: None)
    return data


def write_unsw(shared_data, folder, change=lambda lines: lines):
    lines = change((shared_data / "raw" / "unsw_nb15_1_head.csv").read_bytes().splitlines(keepends=True))
    for part, name in enumerate(UNSW.published):
        (folder / f"{name}.csv").write_bytes(b"".join(lines[750 * part : 750 * (part + 1)]))


def test_unsw_files_equal_the_same_rows_of_the_sample(shared_data, tmp_path):
    pl.read_parquet(shared_data / "streams" / "unsw_nb15_raw.parquet").head(3_000).write_parquet(
        tmp_path / "unsw_nb15_raw.parquet"
    )
    sample = load(UNSW, tmp_path)
    write_unsw(shared_data, tmp_path)
    data = load(UNSW, tmp_path)
    assert (data.origin, sample.origin) == ("4 published files", "unsw_nb15_raw.parquet")
    assert data.x.shape == (3_000, 53) and data.title == "UNSW-NB15 (sample)"
    assert data.x[0, :4].tolist() == [59, 166, 0, 0] and data.x[0, 5:9].tolist() == [149, 171, 126, 6]
    assert np.allclose(data.x, sample.x) and np.array_equal(data.y, sample.y)
    assert len(experiences(data)) == 6


@pytest.mark.parametrize(("name", "cell"), [("ct_flw_http_mthd", b""), ("ct_ftp_cmd", b" "), ("sbytes", b"oops")])
def test_unsw_blanks_are_zero_and_text_is_refused(shared_data, tmp_path, name, cell):
    def change(lines):
        cells = lines[759].split(b",")
        cells[UNSW_COLUMNS.index(name)] = cell
        return [*lines[:759], b",".join(cells), *lines[760:]]

    write_unsw(shared_data, tmp_path, change)
    if cell.strip():
        with pytest.raises(EverlearnError, match=r"UNSW-NB15_2.csv: row 10 of column 'sbytes' holds 'oops'"):
            load(UNSW, tmp_path)
    else:
        assert load(UNSW, tmp_path).x[759, UNSW_COLUMNS.index(name) + 6] == 0


@pytest.mark.parametrize("head", ["cicids2017_thursday_morning_head.csv", "cicids2017_friday_with_ips_head.csv"])
def test_both_releases_of_cicids_give_68_finite_features(shared_data, tmp_path, head):
    text = (shared_data / "raw" / head).read_text()
    for name in CICIDS_WEEK.published:
        (tmp_path / f"{name}.csv").write_text(text.replace("BENIGN", "DDoS", 5 * ("DDos" in name)))
    finite = sum("Infinity" not in line and "NaN" not in line for line in text.splitlines()[1:])
    week, friday = load(CICIDS_WEEK, tmp_path), load(CICIDS_DDOS, tmp_path)
    assert [len(rows) / finite for rows in experiences(week)] == [1, 1, 1, 2, 3]
    assert week.x.shape[1] == 68 and np.isfinite(week.x).all() and week.y.sum() == 5
    assert np.array_equal(friday.x, week.x[-finite:])


def test_uci_files_equal_the_same_rows_of_the_samples(shared_data, tmp_path):
    raw, streams = shared_data / "raw", shared_data / "streams"
    shutil.copy(raw / "credit_default_head.csv", tmp_path / "default of credit card clients.csv")
    for colour in ("red", "white"):
        shutil.copy(raw / "winequality-red.csv", tmp_path / f"winequality-{colour}.csv")
    for recipe, rows, columns in (CREDIT, 2_000, 23), (WINE, 1_599, 11):
        data, whole = load(recipe, tmp_path), load(recipe, streams)
        assert data.x.shape[1] == columns and data.is_sample and not whole.is_sample
        assert np.allclose(data.x[:rows], whole.x[:rows]) and np.array_equal(data.y[:rows], whole.y[:rows])
    assert data.y[rows:].all()


def test_diabetes_is_coded_and_drawn(shared_data, tmp_path):
    shutil.copy(shared_data / "raw" / "diabetes_130us.csv", tmp_path / "diabetic_data.csv")
    data = load(DIABETES, tmp_path)
    assert data.x.shape == (2_627, 47) and np.array_equal(data.x, data.x.round()) and data.y[:2].tolist() == [1, 0]
    assert load(DIABETES, shared_data / "streams").x.shape == (49_761, 47)
