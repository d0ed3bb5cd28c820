"""A drifting business table in pandas: a model that keeps learning, against one that stopped in January.

The customers are synthetic. In April people begin to leave over price instead of service, and a new plan and a new
column appear.
"""

import numpy as np
import pandas as pd

import everlearn

random = np.random.default_rng(0)


def customers(month: pd.Period, count: int = 2_000) -> pd.DataFrame:
    changed = month.month >= 4
    table = pd.DataFrame(
        {
            "plan": random.choice(["basic", "plus", "family"][: 2 + changed], count),
            "monthly_fee": random.lognormal(3.4, 0.4, count).round(2),
            "complaints": random.poisson(1.0, count),
            "age": pd.Series(random.integers(18, 80, count), dtype="Int64").mask(random.random(count) < 0.1),
        }
    )
    leaves = table["complaints"] >= 2
    if changed:
        table["discount"] = random.random(count) < 0.3
        leaves = (table["monthly_fee"] > 32) & ~table["discount"]
    return table.assign(churned=leaves ^ (random.random(count) < 0.03))


january, *later = pd.period_range("2025-01", "2025-06", freq="M")
table = customers(january)
churned = table.pop("churned")
frozen, learning = everlearn.Learner().fit(table, churned), everlearn.Learner().fit(table, churned)

for month in later:
    table = customers(month)
    churned = table.pop("churned")
    print(f"{month}: frozen {frozen.score(table, churned):.0%}, learning {learning.score(table, churned):.0%}")
    learning.partial_fit(table, churned)
