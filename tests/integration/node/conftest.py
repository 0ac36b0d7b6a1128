import pytest

from tests.support.disks import disk_maker


@pytest.fixture
def disks(tmp_path):
    with disk_maker(tmp_path) as make:
        yield make
