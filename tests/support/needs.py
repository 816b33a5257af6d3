"""Real peers and real data: required in CI, skipped with a reason elsewhere."""

import os
import shutil
import subprocess

import pytest


def need(available, reason):
    if not available:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def program(name):
    """The system's own: pynetdicom puts a storescu, storescp and echoscu of its own on the PATH."""
    path = shutil.which(name, path="/usr/bin:/usr/sbin:/bin:/sbin:/usr/local/bin")
    need(path, f"{name} is not installed")
    return path


def dciodvfy_errors(path):
    report = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True, errors="replace").stderr
    assert report.strip(), "dciodvfy names the object's kind at least"
    return [line for line in report.splitlines() if "Error" in line]
