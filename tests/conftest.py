from pathlib import Path

import pytest
from click.testing import CliRunner

from earbit_tools.main import main

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The public data sets, which are not part of the repository."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the data sets in ../shared/data are absent")
    return SHARED_DATA


@pytest.fixture
def cli():
    """Run `earbit` with these arguments in this process, and return click's result."""

    def invoke(*arguments, typed=None):
        return CliRunner().invoke(main, [str(a) for a in arguments], typed, catch_exceptions=False)

    return invoke
