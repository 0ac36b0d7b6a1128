import pytest

from cephbench.api.base import Model


class Pool(Model):
    size_bytes: int


def test_a_copy_takes_only_the_names_of_fields():
    assert Pool(size_bytes=1).replace(size_bytes=2) == Pool(size_bytes=2)
    with pytest.raises(TypeError, match="Pool has no field sizeBytes"):
        Pool(size_bytes=1).replace(sizeBytes=2)
