import pytest

from everlearn.features.entities import history


@pytest.fixture
def short_memory(monkeypatch):
    """Only a few rows are held one by one, so that small tables reach the tallies."""
    monkeypatch.setattr(history, "RECENT_ROWS", 40)
    monkeypatch.setattr(history, "_SLACK", 5)
