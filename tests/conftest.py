import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.certificates import make_certificates
from tests.support.namespace import Namespace
from tests.support.needs import need
from tests.support.network import NodeProcess, Pacs

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def datasets():
    folder = Path(os.environ.get("ANGIONODE_DATASETS", "/nonexistent"))
    need(folder.is_dir(), "ANGIONODE_DATASETS does not name the data folder")
    return folder


@pytest.fixture(scope="session")
def tiny_site(tmp_path_factory):
    """The tiny plugin, installed by pip from a folder outside the checkout."""
    folder = tmp_path_factory.mktemp("tiny")
    shutil.copytree(Path(__file__).parent / "support" / "tiny_plugin", folder / "source")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", folder / "source"], check=True)
    return folder / "site"


@pytest.fixture
def tiny(tiny_site, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tiny_site), prepend=os.pathsep)
    monkeypatch.syspath_prepend(tiny_site)


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Takes a module's source, and its plugins' classes by their names. Only child processes can import it."""

    def install(source, **classes):
        (metadata := tmp_path / "site" / "my_package-1.dist-info").mkdir(parents=True)
        (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: my-package\nVersion: 1\n")
        entries = [f"{name} = my_package:{kind}" for name, kind in classes.items()]
        (metadata / "entry_points.txt").write_text("\n".join(["[angionode.plugins]", *entries]))
        (metadata.parent / "my_package.py").write_text(source)
        monkeypatch.setenv("PYTHONPATH", str(metadata.parent), prepend=os.pathsep)

    return install


@pytest.fixture
def start_node(tmp_path):
    with ExitStack() as stack:
        yield lambda *flags, **variables: stack.enter_context(NodeProcess(tmp_path, *flags, **variables))


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def namespace():
    with Namespace() as namespace:
        yield namespace


@pytest.fixture(scope="module")
def pacs():
    pacs = Pacs().start()
    yield pacs
    pacs.stop()


@pytest.fixture
def make_pacs():
    made = []

    def make(**contexts):
        made.append(Pacs(**contexts))
        return made[-1]

    yield make
    for pacs in made:
        pacs.stop()
