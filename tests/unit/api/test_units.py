import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cephbench.api.units import format_duration, format_size, parse_duration, parse_quantity, parse_size
from tests.support.specs import ROOT


@pytest.mark.parametrize(
    ("written", "size"),
    [(4096, 4096), ("4096", 4096), ("4Ki", 4096), ("4Mi", 4 << 20), ("1M", 10**6), ("1.5Gi", 3 << 29), ("1T", 10**12)],
)
def test_sizes(written, size):
    assert parse_size(written) == size


@pytest.mark.parametrize("written", [True, 1.5, "4Mi\n", "\u0664", "1.5", "9" * 25, None])
def test_what_is_no_size(written):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(written)


@pytest.mark.parametrize(("reported", "value"), [("1500m", 1.5), ("24000000Ki", 24_576_000_000), ("1e3", 1000), (2, 2)])
def test_quantities_as_nodes_report_them(reported, value):
    assert parse_quantity(reported) == value


@pytest.mark.parametrize(("written", "seconds"), [("90s", 90), ("1h30m", 5400), ("500ms", 0.5), ("1.5m", 90)])
def test_durations(written, seconds):
    assert parse_duration(written) == seconds


@settings(derandomize=True)
@given(st.integers(0, 8760 * 3600 * 1000))
def test_a_stored_duration_reads_back_the_same(milliseconds):
    assert round(parse_duration(format_duration(milliseconds / 1000)) * 1000) == milliseconds


def test_sizes_for_people():
    assert [format_size(size) for size in (512, 4096, 3 << 29)] == ["512", "4Ki", "1.5Gi"]


def test_the_source_root_does_not_shadow_the_standard_library():
    assert not (ROOT / "operator/__init__.py").exists()
