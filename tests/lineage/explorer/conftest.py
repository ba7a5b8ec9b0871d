import pytest

from tests import warehouse


@pytest.fixture
def loaded(db, snapshots):
    snapshots.load(warehouse.load)


@pytest.fixture
def reader(person, browse):
    return browse(person("vic", role="viewer"))
