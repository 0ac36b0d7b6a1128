import asyncio
import gzip
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cephbench.api.reference import Ref
from cephbench.controller.metrics import exposition, mirror
from cephbench.controller.metrics.board import Board, page
from cephbench.controller.metrics.series import benchmarks, campaigns
from tests.support.metrics import Series

POINT = {"workload": "w", "pool": "p", "operation": "write", "engine": "native", "objectSizeBytes": 4096}
POINT |= {"clients": 1, "concurrency": 16}
ROW = POINT | {"trials": 1, "errors": 0, "valid": True, "bytesPerSecond": 5}


def body(uid="1", name="b", made="2026-01-01T00:00:00Z", **status):
    metadata = {"uid": uid, "namespace": "n", "name": name, "resourceVersion": uid, "creationTimestamp": made}
    return {"metadata": metadata, "spec": {}, "status": status}


def board_of(*bodies, kind=benchmarks):
    board = Board(kind.samples)
    for each in bodies:
        board.show(each)
    return board


def text_of(*boards):
    return b"".join(exposition.as_text(page(boards))).decode()


def shown(*bodies, kind=benchmarks):
    return Series.parse(text_of(board_of(*bodies, kind=kind)))


def comparison(**fields):
    judged = {"metric": "latencyMicroseconds.p99", "samples": 1, "referenceSamples": 5, "verdict": "Worse"}
    return {"point": POINT, **judged, **fields}


@given(st.lists(st.binary(max_size=300) | st.just(bytes(range(256)) * 400)), st.randoms())
def test_blocks_in_any_order_are_one_gzip_stream(texts, random):
    blocks = [(text, exposition.pack(text)) for text in texts]
    random.shuffle(blocks)
    whole, packed = b"".join(text for text, _ in blocks), [block for _, block in blocks]
    assert b"".join(exposition.as_text(packed)) == whole
    # zlib stops after one member, as some clients do.
    assert zlib.decompress(b"".join(exposition.as_gzip(packed)), 31) == whole


def test_a_page_of_many_chunks_is_whole():
    blocks = page([board_of(*(body(str(n), f"b{n}", results=[ROW]) for n in range(300)))])
    assert len(list(exposition.as_text(blocks))) > 1
    series = Series.parse(gzip.decompress(b"".join(exposition.as_gzip(blocks))).decode())
    assert len(series.all("result_bytes_per_second")) == 300


def test_what_was_not_measured_has_no_series_and_a_measured_zero_has_one():
    series = shown(body(results=[ROW | {"latencyMicroseconds": {"mean": 1500}}], timings={"runSeconds": 0}))
    assert [(own["statistic"], value) for own, value in series.all("result_latency_seconds")] == [("mean", 0.0015)]
    assert not series.all("result_write_amplification_ratio") + series.all("result_spread_bytes_per_second")
    assert [(own["stage"], value) for own, value in series.all("benchmark_stage_seconds")] == [("run", 0)]


def test_of_two_rows_for_one_point_neither_is_shown():
    series = shown(body(results=[ROW, ROW | {"bytesPerSecond": 6}, ROW | {"pool": "other"}]))
    assert [own["pool"] for own, _ in series.all("result_bytes_per_second")] == ["other"]


def test_a_name_in_use_again_shows_the_newer_resource_whatever_the_order_of_events():
    new, old = body("2", made="2026-01-02T00:00:00Z", phase="Queued"), body("1", phase="Failed")
    board = board_of(new, old)
    assert Series.parse(text_of(board)).value("benchmark_phase", phase="Queued") == 1
    board.remove("1")
    assert Series.parse(text_of(board)).value("benchmark_phase", phase="Queued") == 1


def test_a_status_that_cannot_be_read_is_counted_and_spoils_no_other():
    board = board_of(body("1", "bad", phase="Dancing"), body("2", "good"))
    assert board.unreadable == 1
    assert {labels["benchmark"] for _, labels, _ in Series.parse(text_of(board)).samples} == {"good"}


def test_comparisons_of_both_kinds_share_one_header_and_are_in_seconds():
    own = comparison(value=2500, referenceValue=1000, ratio=2.5, against="History")
    text = text_of(board_of(body(comparisons=[own])), board_of(body(comparisons=[own]), kind=campaigns))
    assert text.count("# TYPE cephbench_comparison_ratio ") == 1
    series = Series.parse(text).where(campaign="b", metric="latency_p99", against="History")
    assert series.value("comparison_latency_seconds", side="judged") == 0.0025
    assert series.value("comparison_verdict", verdict="Worse") == 1
    assert not series.all("comparison_interval_ratio")


@pytest.mark.parametrize("text", ['a"b', "a\\", "a\nb 1", "{{x}}", "é" * 5000])
def test_a_matrix_value_stays_text_and_is_bounded_but_distinct(text):
    cells = [comparison(cell={"path": text + end}, ratio=1) for end in "12"]
    labels = [own["cell"] for own, _ in shown(body(comparisons=cells), kind=campaigns).all("comparison_ratio")]
    assert len(set(labels)) == 2
    assert all(len(label) <= 253 and label.startswith(f"path={text[:100]}") for label in labels)


class Listing:
    def __init__(self, *uids):
        self.existing = set(uids)

    async def uids(self, _):
        return set(self.existing)


def test_a_mirror_waits_for_the_whole_and_drops_what_went_while_the_watch_was_down(monkeypatch):
    monkeypatch.setattr(mirror, "_SETTLE_SECONDS", 0.001)

    async def scenario():
        server, board = Listing("1", "2", "3"), board_of()
        own = mirror.Mirror(server, Ref("v", "Kind"), board)
        running = asyncio.create_task(own.run())
        for uid in "12":
            own.on_event(None, body(uid, uid))
        await asyncio.sleep(0.05)
        assert not own.is_loaded
        server.existing.remove("3")
        await asyncio.sleep(0.05)
        assert own.is_loaded

        server.existing.remove("2")
        own.on_event(None, body("1", "1"))
        await asyncio.sleep(0.05)
        assert board.uids == {"1"}
        running.cancel()

    asyncio.run(scenario())
