"""As a new user would: a fresh environment outside the checkout. It downloads packages, so only CI runs it."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

CHECKOUT = Path(__file__).parents[1]


@pytest.mark.skipif(not os.environ.get("CI"), reason="installs from the package index; set CI=true to run it")
def test_the_demo_works_from_a_wheel_and_from_a_git_url(tmp_path):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    run(sys.executable, "-m", "venv", "environment")
    pip, angionode = (tmp_path / "environment" / "bin" / name for name in ("pip", "angionode"))
    for source in (next(tmp_path.glob("*.whl")), f"git+{CHECKOUT.as_uri()}"):
        run(pip, "install", "--quiet", "--no-compile", source)
        printed = run(angionode, "demo")
        picture = Path(printed.split("The picture is at ")[1].strip())
        assert "11 objects came back" in printed, "three for each of three runs, and two for the study"
        assert cv2.imread(str(picture)) is not None
        picture.unlink()
        run(pip, "uninstall", "--quiet", "--yes", "angionode")
    assert "torch" not in run(pip, "list")
