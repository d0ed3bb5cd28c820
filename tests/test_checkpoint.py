import os
import pickle

import numpy as np
import pytest
import safetensors.numpy
from recording import frozen

from everlearn import EverlearnError, checkpoint

STATE = {
    "part": {"w": np.arange(600, dtype=np.float32).reshape(20, 30).T, "none": np.empty((0, 3)), "inner": {}},
    "flags": np.array([True, False]),
    "scalar": np.array(2**63, np.uint64),
    "values": [2**100, 0.1, None, "é"],
}


@pytest.fixture
def path(tmp_path):
    checkpoint.write(tmp_path / "m", STATE)
    return tmp_path / "m"


def test_state_comes_back_bit_for_bit(path):
    assert frozen(checkpoint.read(path)) == frozen(STATE)
    assert "part/w" in safetensors.numpy.load_file(path)


@pytest.mark.skipif(os.name != "posix", reason="needs Unix permissions")
def test_a_new_file_is_private_and_an_old_one_keeps_its_mode(path):
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o640)
    checkpoint.write(path, STATE)
    assert path.stat().st_mode & 0o777 == 0o640


def test_every_cut_and_changed_byte_is_noticed(path):
    whole = path.read_bytes()
    for place in range(0, len(whole), 7):
        for damaged in (whole[:place], whole[:place] + bytes([whole[place] ^ 0x15]) + whole[place + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(EverlearnError, match=r"damaged|not an everlearn model|newer"):
                checkpoint.read(path)


@pytest.mark.parametrize("content", [b"a,b\n1,2\n", pickle.dumps({}), safetensors.numpy.save({"w": np.ones(2)})])
def test_foreign_files_are_named(path, content):
    path.write_bytes(content)
    with pytest.raises(EverlearnError, match="not an everlearn model"):
        checkpoint.read(path)


def test_a_newer_format_is_named(path, monkeypatch):
    monkeypatch.setattr(checkpoint, "VERSION", 0)
    with pytest.raises(EverlearnError, match="newer everlearn"):
        checkpoint.read(path)


def test_a_failed_write_leaves_the_old_file_and_no_litter(path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        checkpoint.write(path, {"other": 1})
    assert list(path.parent.iterdir()) == [path]
    assert frozen(checkpoint.read(path)) == frozen(STATE)
