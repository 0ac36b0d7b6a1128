import pytest

from cephbench.conductor.setup.verify_options import same_value


@pytest.mark.parametrize(
    ("kind", "asked", "running", "other"),
    [
        ("size", "2Gi", "2147483648", "2000000000"),
        ("size", "2G", "2147483648", "2000000000"),
        ("uint", "2K", "2000", "2048"),
        ("bool", "True", "true", "false"),
        ("bool", "0", "false", "true"),
        ("float", "0.1234567", "0.123457", "0.123456"),
        ("float", "5", "5.000000", "5.100000"),
        ("secs", "1h 30m", "5400", "90"),
        ("str", "5", "5/5", "1/5"),
        ("str", "wpq", "wpq", "mclock_scheduler"),
    ],
)
def test_values_compare_as_ceph_parses_them(kind, asked, running, other):
    assert same_value(kind, asked, running)
    assert not same_value(kind, asked, other)


@pytest.mark.parametrize(("kind", "asked", "default"), [("size", "1.5G", "0"), ("bool", "off", "false")])
def test_a_value_that_ceph_cannot_parse_matches_nothing(kind, asked, default):
    assert not same_value(kind, asked, default)
