"""The flame graph of a real run, in a real browser."""

from collections import Counter
from dataclasses import replace

import pytest

from cephbench.analysis.parsers.perf_stacks import unpacked, with_profile
from cephbench.cli import report
from cephbench.protocol.records import ProfileRecord
from tests.support.browser import chromium, opened
from tests.support.reports import HOSTILE, exported, with_status

_BOXES = """all => all.map(box => {
  const own = box.getBoundingClientRect(), whole = box.parentElement.getBoundingClientRect()
  return [box.textContent, own.top - whole.top, (own.left - whole.left) / whole.width, own.width / whole.width]
})"""
SUBJECT = exported("profile")
(RECORD,) = (record for record in SUBJECT.records if isinstance(record, ProfileRecord))


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    path = tmp_path_factory.mktemp("flames") / "report.html"

    def shown(subject, **options):
        path.write_text(report.html([subject]))
        return opened(browser, path, **options)

    with chromium() as browser:
        yield shown


@pytest.mark.thorough
def test_each_box_is_as_wide_as_its_samples_and_lies_under_its_caller(show):
    with show(SUBJECT) as page:
        boxes = page.locator(".boxes span").evaluate_all(_BOXES)
        share = SUBJECT.status.results[0].profile.network_share
        assert f"{share:.1%} in networking" in page.locator(".flame h3").inner_text()
        assert f"{share:.0%} of its CPU time in networking" in page.locator("header").inner_text()
    due = Counter()
    for frames, stack in unpacked(RECORD.stacks):
        names = tuple(frame.removesuffix("_[k]") for frame in frames)
        due.update({names[: depth + 1]: stack.samples / RECORD.stacks.samples for depth in range(len(names))})
    drawn = {}
    for _, top, left, width in boxes:
        above = sorted((y, name) for name, y, x, wide in boxes if y <= top and x < left + width / 2 < x + wide)
        drawn[tuple(name for _, name in above)] = width
    assert drawn == pytest.approx({frames: part for frames, part in due.items() if part >= 0.005}, abs=2e-4)
    assert any(frames[-1].startswith("OSD::dequeue_op") for frames in drawn)


def test_names_stay_text_and_the_graph_fits_a_phone(show):
    stacks = RECORD.stacks.replace(names=[f'"{HOSTILE}{number}' for number in range(len(RECORD.stacks.names))])
    with show(replace(SUBJECT, records=[RECORD.replace(stacks=stacks)]), width=375) as page:
        assert page.locator("img, script").count() == 0
        assert HOSTILE in page.locator(".boxes span").first.text_content()
        assert HOSTILE in page.locator(".boxes span").first.get_attribute("title")
        assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_profile_that_failed_gives_its_reason_and_no_graph():
    failed = RECORD.replace(stacks=None, problem="perf failed")
    rows = [with_profile(SUBJECT.status.results[0].replace(profile=None), failed)]
    page = report.html([replace(with_status(SUBJECT, results=rows), records=[failed])])
    assert '<td data-of="no profile, since">perf failed</td>' in page
    assert 'class="boxes"' not in page


def test_the_provenance_has_the_tuning_as_it_was_read_back():
    text = report.markdown([SUBJECT])
    assert "cpuLatency = 7us on 2 nodes, before unlimited, cpuidle driver none" in text
    assert "readAhead = 4096Ki on the OSDs' devices of 1 node, before 2560Ki" in text
