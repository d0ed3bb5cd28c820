"""Made-up network flows for the demo, with the flaws of a real export."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

_ROWS = 6_000
_ATTACK_SHARE = 0.3
# Typical duration in microseconds, packets and bytes a packet; and the ports used.
_TRAFFIC = {
    "BENIGN": ((2e5, 14, 500), (53, 80, 443, 443, 22)),
    "PortScan": ((40, 1.5, 8), tuple(range(1, 1024))),
    "DoS": ((4e7, 300, 60), (80, 443)),
    "BruteForce": ((6e6, 25, 90), (21, 22)),
}


def flows(day: int, attacks: list[str]) -> pl.DataFrame:
    """One day's flows: padded names, ids, addresses, times, Infinity and all."""
    rng = np.random.default_rng(day)
    labels = np.where(rng.random(_ROWS) < _ATTACK_SHARE, rng.choice(attacks, _ROWS), "BENIGN").tolist()
    typical = np.array([_TRAFFIC[label][0] for label in labels])
    duration, packets, size = (typical * rng.lognormal(0, (1.2, 0.6, 0.5), typical.shape)).T
    duration, packets = duration // 10 * 10, np.ceil(packets)
    ports = [_TRAFFIC[label][1][rng.integers(len(_TRAFFIC[label][1]))] for label in labels]
    with np.errstate(divide="ignore"):
        rate = packets * size * 1e6 / duration
    return pl.DataFrame(
        {
            "Flow ID": np.arange(_ROWS) + day * _ROWS,
            " Timestamp": [datetime(2024, 1, 1 + day, 9) + timedelta(seconds=4 * row) for row in range(_ROWS)],
            " Source IP": [f"10.0.{a}.{b}" for a, b in rng.integers(1, 255, (_ROWS, 2))],
            " Destination Port": ports,
            " Protocol": ["udp" if port == 53 else "tcp" for port in ports],
            " Flow Duration": duration.astype(np.int64),
            " Packets": packets.astype(np.int64),
            " Mean Packet Size": size.round(1),
            " Flow Bytes/s": rate.round(1),
            " Label": labels,
        }
    )
