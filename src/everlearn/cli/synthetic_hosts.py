"""Made-up connections for the demo, whose attacks show only across rows: each single row is drawn like a normal one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from everlearn.tables.times import DAY

ATTACKS = "scan", "brute force", "beacon"
_FIRST_DAY = 19_723  # 1 January 2024
_HOSTS, _NEW_HOSTS, _SERVERS = 200, 40, 3_000  # a fifth of each day's hosts are new, so being new gives nothing away
_VISITS, _ROWS_A_VISIT = 12, 4  # of a host in a day, and of a visit
_PORTS = 443, 443, 443, 80, 80, 53, 22, 445, 3389


def connections(day: int, attacks: Sequence[str] = ATTACKS, attackers: int = 4, seed: int = 0) -> pl.DataFrame:
    """One day. Each attack comes from so many hosts that are new that day, and that also browse as the others do."""
    rng = np.random.default_rng([seed, day])
    hosts = day * _NEW_HOSTS + np.arange(_HOSTS)

    def servers(count: int) -> np.ndarray:
        return (_SERVERS ** rng.random(count)).astype(np.int64)  # a few are popular, and most are not

    def run(label: str, host: int, gaps: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
        times = rng.random() * max(DAY - gaps.sum(), 0) + gaps.cumsum()
        return tuple(np.broadcast_arrays(times, host, targets, label))

    runs = []
    for host in np.repeat(hosts, rng.poisson(_VISITS * rng.lognormal(-0.3, 0.8, _HOSTS))).tolist():
        rows = rng.geometric(1 / _ROWS_A_VISIT)
        runs.append(run("normal", host, rng.lognormal(2, 1.5, rows), rng.choice(servers(3), rows)))
    for attack in attacks:
        for host in rng.choice(hosts[-_NEW_HOSTS:], attackers, replace=False).tolist():
            rows = int(rng.integers(80, 200))
            if attack == "beacon":
                gaps = rng.uniform(30, 300) * rng.uniform(0.95, 1.05, rows)
            else:
                gaps = rng.exponential(rng.uniform(0.2, 4), rows)
            runs.append(run(attack, host, gaps, servers(rows if attack == "scan" else 1)))
    times, sources, targets, labels = map(np.concatenate, zip(*runs, strict=True))
    return pl.DataFrame(
        {
            "ts": (1_000 * (times % DAY + (_FIRST_DAY + day) * DAY)).astype("datetime64[ms]"),
            "src": [f"10.0.{host // 250}.{host % 250 + 1}" for host in sources],
            "dst": [f"172.16.{server // 250}.{server % 250 + 1}" for server in targets],
            "port": np.take(_PORTS, targets % len(_PORTS)),
            "bytes": rng.lognormal(7, 1.5, len(times)).round().astype(np.int64),
            "duration": rng.lognormal(-1, 1.5, len(times)).round(3),
            "label": labels,
        }
    ).sort("ts")
