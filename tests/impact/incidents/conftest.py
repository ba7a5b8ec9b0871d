import pytest

from tests.outage import Outage


@pytest.fixture
def outage(db, snapshots):
    return snapshots.load(Outage)
