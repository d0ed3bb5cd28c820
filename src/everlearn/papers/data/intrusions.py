"""UNSW-NB15 and CICIDS-2017: benign flows are class 0, attacks class 1."""

import re

import polars as pl

from everlearn.papers.data.columns import DAY, TARGET, column, complete, numbers, refuse, target, text
from everlearn.papers.data.dataset import Recipe
from everlearn.tables.files.source import ReadOptions

UNSW_COLUMNS = (  # the published files have no header
    *("srcip", "sport", "dstip", "dsport", "proto", "state", "dur", "sbytes", "dbytes", "sttl", "dttl", "sloss"),
    *("dloss", "service", "Sload", "Dload", "Spkts", "Dpkts", "swin", "dwin", "stcpb", "dtcpb", "smeansz", "dmeansz"),
    *("trans_depth", "res_bdy_len", "Sjit", "Djit", "Stime", "Ltime", "Sintpkt", "Dintpkt", "tcprtt", "synack"),
    *("ackdat", "is_sm_ips_ports", "ct_state_ttl", "ct_flw_http_mthd", "is_ftp_login", "ct_ftp_cmd", "ct_srv_src"),
    *("ct_srv_dst", "ct_dst_ltm", "ct_src_ ltm", "ct_src_dport_ltm", "ct_dst_sport_ltm", "ct_dst_src_ltm"),
    *("attack_cat", "Label"),
)
_ADDRESSES = ("srcip", "dstip")
_CODES = ("sport", "dsport", "proto", "state", "service", "ct_ftp_cmd")

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday")
_DDOS_FILE = "Friday-WorkingHours-Afternoon-DDos.pcap_ISCX"
_WEEK_FILES = (
    "Monday-WorkingHours.pcap_ISCX",
    "Tuesday-WorkingHours.pcap_ISCX",
    "Wednesday-workingHours.pcap_ISCX",
    "Thursday-WorkingHours-Morning-WebAttacks.pcap_ISCX",
    "Thursday-WorkingHours-Afternoon-Infilteration.pcap_ISCX",
    "Friday-WorkingHours-Morning.pcap_ISCX",
    "Friday-WorkingHours-Afternoon-PortScan.pcap_ISCX",
    _DDOS_FILE,
)
_CICIDS_SITE = "MachineLearningCSV.zip at https://www.unb.ca/cic/datasets/ids-2017.html"
# The ten columns that the paper drops, then those that only other releases have, in all their spellings.
_NOT_FEATURES = re.compile(
    r"Bwd PSH Flags|[FB]wd URG Flags|CW[ER] Flag Count|.*Bulk.*"
    r"|label|day|id|Flow ID|(Source|Src) (IP|Port)|(Destination|Dst) IP|Protocol|Timestamp|Attempted Category",
    re.IGNORECASE,
)


def _unsw(file: str, table: pl.DataFrame) -> pl.DataFrame:
    features = []
    for name in UNSW_COLUMNS[:-2]:  # attack_cat gives the label away
        cells = column(table, name).alias(name)
        if name in _ADDRESSES:
            refuse(cells, ~text(cells).str.contains(r"^[0-9]{1,3}(\.[0-9]{1,3}){3}$"), "an IPv4 address")
            octets = text(cells).str.split(".")
            features += [numbers(octets.list.get(i)).alias(f"{name}.{i}") for i in range(4)]
        else:
            features.append(text(cells) if name in _CODES else numbers(cells).fill_null(0))
    return pl.DataFrame([*features, target(column(table, "Label"), ("1",), ("0",))])


def _flows(table: pl.DataFrame, *others: pl.Series) -> pl.DataFrame:
    labels = column(table, "Label")
    refuse(labels, text(labels) == "", "a label")
    features = table.select(name for name in table.columns if not _NOT_FEATURES.fullmatch(name))
    return complete(features, (text(labels).str.to_uppercase() != "BENIGN").alias(TARGET), *others)


def _cicids_week(file: str, table: pl.DataFrame) -> pl.DataFrame:
    named = [day for day in WEEKDAYS if file.startswith(day)]
    days = pl.Series(named * table.height) if named else text(column(table, "day")).str.to_lowercase()
    refuse(days, ~days.is_in(WEEKDAYS), "a weekday from Monday to Friday")
    return _flows(table, days.cast(pl.Enum(WEEKDAYS)).to_physical().alias(DAY))


def _cicids_ddos(file: str, table: pl.DataFrame) -> pl.DataFrame:
    kept = text(column(table, "Label")).str.to_uppercase().is_in(["BENIGN", "DDOS"])
    return _flows(table.filter(kept))


UNSW = Recipe(
    "UNSW-NB15",
    2_540_047,
    [f"UNSW-NB15_{part}" for part in range(1, 5)],
    "unsw_nb15_raw",
    "https://research.unsw.edu.au/projects/unsw-nb15-dataset",
    _unsw,
    ReadOptions(UNSW_COLUMNS, as_text=_CODES),
)
CICIDS_WEEK = Recipe("CICIDS-2017", 2_827_876, _WEEK_FILES, "cicids2017_days", _CICIDS_SITE, _cicids_week)
CICIDS_DDOS = Recipe("CICIDS Friday", 50_000, [_DDOS_FILE], "cicids2017_week", _CICIDS_SITE, _cicids_ddos, draw=True)
