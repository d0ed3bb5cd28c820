import re
import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def percentages(capsys):
    """Runs an example, and gives the percentages on each line that it prints."""

    def run(name):
        runpy.run_path(EXAMPLES / name, run_name="__main__")
        return [list(map(int, re.findall(r"(\d+)%", line))) for line in capsys.readouterr().out.splitlines()]

    return run


def test_old_attacks_are_still_known_on_the_last_day(percentages):
    assert min(percentages("intrusion_by_day.py")[-3:]) >= [90]


def test_the_learning_model_follows_the_drift(percentages):
    frozen, learning = percentages("drifting_churn.py")[-1]
    assert frozen < 70 < 90 < learning


def test_the_new_strategy_is_short_and_remembers(percentages):
    [finetune], [hard_replay] = percentages("new_strategy.py")
    assert hard_replay > finetune + 40
    assert len((EXAMPLES / "new_strategy.py").read_text().splitlines()) < 40
