from pathlib import Path

import pytest

from everlearn import EverlearnError
from everlearn.tables.files.column_names import column_names
from everlearn.tables.files.paths import expand


def test_folders_and_patterns_come_in_natural_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("week [1]").mkdir()
    for name in ("day10.csv", "day2.CSV.gz", "README.md", ".hidden.csv", "~$open.xlsx"):
        Path("week [1]", name).touch()
    for argument in ("week [1]", "*/day*"):
        assert [Path(file).name for file in expand([argument, "-"])] == ["day2.CSV.gz", "day10.csv", "-"]
    with pytest.raises(EverlearnError, match="no such file"):
        expand(["*.parquet"])


@pytest.mark.parametrize("content", ["src ip\nport\n", "src ip,port", "No.,Name ,Type\n1,src ip,text\n2,port,int\n"])
def test_files_of_names(tmp_path, content):
    (tmp_path / "names").write_text(content)
    assert column_names(str(tmp_path / "names")) == column_names("src ip, port") == ["src ip", "port"]
