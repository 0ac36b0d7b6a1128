"""perf's text to stacks, stacks to shares, and what the operator takes of a profile's record."""

import json
import random
from collections import Counter
from datetime import UTC, datetime

import pytest

from cephbench.analysis.parsers.perf_stacks import RARE, bounded, folded, part_of, read_samples, shares, unpacked
from cephbench.protocol.profiles import MAX_STACK_BYTES
from cephbench.protocol.records import ProfileRecord, parse_record
from cephbench.results.record_log import RecordLog
from tests.support.specs import planned, workload
from tests.support.stand_in import whole_run

SCRIPT = """\
msgr-worker-2   71\x20
\tffffffff81e0a1b2 tcp_sendmsg_locked ([kernel.kallsyms])
\tffffffffc0a01000 [unknown] ([unknown])
\t          108f3d __libc_sendmsg (/usr/lib/libc.so.6 (deleted))
\t          7a1b00 std::map<int, std::pair<int, char> >::operator()(void (*)(int)) const (/usr/bin/ceph-osd)
\t          7a1a00 [unknown] (/usr/bin/ceph-osd)
\t          7a1900 [unknown] (/usr/bin/ceph-osd)
\tffffffffffffffff [unknown] ([unknown])

odd name 3   72\x20

"""
SENDING = ("msgr-worker", "send", "tcp_sendmsg_[k]", "copy_[k]")
COUNTS = {SENDING: 30, ("msgr-worker", "crc"): 20, ("tp_osd_tp", "tcp_of_ours"): 40, ("tp_osd_tp", "[ceph-osd]"): 10}
WORKLOADS = [workload(name="sampled", profile={}, repetitions=2), workload(repetitions=1)]
POINTS = planned({"workloads": WORKLOADS}, policy={"privileged": True, "profiles": True}).points


def record(counts=COUNTS, point=0, **fields):
    own = {"daemon": "osd.0", "node": "n0", "stacks": bounded(counts) if counts else None} | fields
    return ProfileRecord(at=datetime.now(UTC), point=point, key=POINTS[point].key, **own)


def log_with(*texts):
    log = RecordLog(POINTS)
    for text in (*(each.model_dump_json() for each in whole_run(POINTS)[:-1]), *texts):
        log.add(text)
    return log


def test_samples_are_read_from_the_thread_down_and_what_has_no_name_says_so():
    user = ("[ceph-osd]", "std::map::operator()", "__libc_sendmsg")
    assert list(read_samples(SCRIPT.splitlines(keepends=True))) == [
        (71, ("msgr-worker", *user, "[unknown]_[k]", "tcp_sendmsg_locked_[k]")),
        (72, ("odd name ", "[unknown]")),
    ]


def test_each_sample_counts_for_one_part():
    found = shares(record())
    assert (found.kernel_network_share, found.messenger_share, found.network_share) == (0.3, 0.2, 0.5)
    assert (found.samples, found.unresolved_share) == (100, 0.1)
    assert part_of(("tp_osd_tp", "memcpy", "net_rx_action_[k]", "spin_lock_[k]")) == "kernelNetwork"
    assert "msgr-worker;crc 20\n" in folded(record().stacks)


def test_cutting_rare_stacks_short_bounds_the_record_and_moves_no_share():
    chance = random.Random(1)
    counts = Counter({SENDING: 500})
    for _ in range(4500):
        middle = (f"{'f' * 100}{chance.randrange(50)}" for _ in range(4))
        counts[chance.choice(("msgr-worker", "kv")), *middle, chance.choice(("ip_rcv_[k]", "g", "[libc]"))] += 1
    stacks = bounded(counts)
    kept = dict(unpacked(stacks))
    assert len(stacks.model_dump_json()) <= MAX_STACK_BYTES
    assert kept[SENDING].samples == 500
    assert any(frames[-1] == RARE for frames in kept)
    for part in ("kernelNetwork", "messenger", "other"):
        due = sum(samples for frames, samples in counts.items() if part_of(frames) == part)
        assert sum(stack.samples for stack in stacks.stacks if stack.part == part) == due


def test_a_profile_reaches_its_row_and_counts_as_no_trial():
    plain, log = log_with(), log_with(record().model_dump_json())
    assert log.rows[0].profile.network_share == 0.5
    assert [row.replace(profile=None) for row in log.rows] == plain.rows
    assert (log.done, log.measuring_seconds) == (plain.done, plain.measuring_seconds)


@pytest.mark.parametrize(
    ("failed", "words"), [(record(None, problem="perf failed"), "perf failed"), (record({SENDING: 99}), "99 samples")]
)
def test_no_profile_is_a_finding_and_never_a_zero(failed, words):
    row = log_with(failed.model_dump_json()).rows[0]
    assert (row.profile, row.valid, row.findings[-1]) == (None, True, "ProfileFailed")
    assert words in row.evidence["ProfileFailed"]


def test_the_operator_takes_one_profile_and_only_where_one_was_asked_for():
    text = record().model_dump_json()
    assert "has had its profile" in log_with(text, text).problem
    assert "asks for no profile" in log_with(record(point=len(POINTS) - 1).model_dump_json()).problem


@pytest.mark.parametrize(
    "change",
    [
        {"names": []},
        {"names": ["x" * 161] * 9},
        {"stacks": []},
        {"stacks": [{"frames": [-1], "samples": 1000, "part": "other"}]},
        {"stacks": [{"frames": [0] * 161, "samples": 1000, "part": "other"}]},
        {"stacks": [{"frames": [0], "samples": 10**30, "part": "other"}]},
        {"unresolvedSamples": 101},
    ],
)
def test_stacks_that_do_not_hold_together_are_refused(change):
    body = record().to_json()
    with pytest.raises(ValueError, match="stacks"):
        parse_record(json.dumps(body | {"stacks": body["stacks"] | change}))
