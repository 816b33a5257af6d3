"""Resident memory, from /proc."""

import re
from pathlib import Path

import psutil


def _status_mb(pid, field):
    found = re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def _family(pid):
    return [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]


def resident_mb(pid):
    return sum(_status_mb(each, "VmRSS") for each in _family(pid))


def peak_mb(pid, children=True):
    """The sum of each process's own peak, so an upper bound."""
    return sum(_status_mb(each, "VmHWM") for each in (_family(pid) if children else [pid]))
