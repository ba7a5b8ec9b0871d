import pytest

from tests.outage import Outage


@pytest.fixture
def outage(db):
    return Outage()
