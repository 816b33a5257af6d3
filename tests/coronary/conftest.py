import pytest

from angionode.plugin import open_run
from angionode_coronary.plugin import CoronaryPlugin


@pytest.fixture(scope="session")
def plugin():
    return CoronaryPlugin({})


@pytest.fixture(scope="session")
def real_run(datasets):
    return open_run(datasets / "xa" / "siemens-right-coronary.dcm")
