"""Whose limit a figure is, on machines larger than any that the tests have."""

from datetime import UTC, datetime

import pytest

from cephbench.analysis.compare.expectations import judge
from cephbench.analysis.findings.inputs import FindingInputs
from cephbench.analysis.findings.load_rules import findings, voiding
from cephbench.analysis.findings.observations import ClusterObservations, ObservedServer
from cephbench.analysis.measure.osds import ObservedOsd
from cephbench.analysis.rows import summarize
from cephbench.api.spec.rules import Expect
from cephbench.api.status.diagnosis import Harm
from cephbench.protocol.findings import Finding
from cephbench.protocol.records import TrialRecord
from cephbench.protocol.samples import Counted, Sample, Work
from cephbench.protocol.usage import ClientUse, HostUse, LockedUse, ProcessUse, UsageTotals
from tests.support.ceph_run import point
from tests.support.layers import layer_point

WORK = Work(seconds=4, interval_seconds=1, ops=[500] * 4, latency_seconds=[1] * 4, busy_seconds=4)
PUT = layer_point("s3", "put", clients=1, concurrency=[1], duration="4s")
CREATE = layer_point("cephfs", "create", clients=1, concurrency=[1], duration="4s")
STORAGE = {"a": HostUse(boot_id="storage", cpus=64, busy_share=0.2)}


def readings(**rates):
    return [UsageTotals(at=at, values={name: rate * at for name, rate in rates.items()}) for at in range(5)]


def process(cores, allowed=64, thread=0.1, locked=None, throttled=None):
    locks = [LockedUse(program="Python", user_cores=locked, system_cores=cores - locked)] if locked else []
    return ProcessUse(
        readings=readings(userSeconds=cores, systemSeconds=0),
        allowed_cores=allowed,
        busiest_thread_cores=thread,
        locked=locks,
        throttled_share=throttled,
    )


def host(boot_id="client", cpus=64, busy=0.05):
    return HostUse(boot_id=boot_id, cpus=cpus, busy_share=busy)


def evidence(client=None, on=None, asked=PUT, leading=None, **seen):
    use = ClientUse(process=client or process(0.1), host=on or host())
    sample = Sample(
        started_at=0,
        progress=Counted(work=WORK),
        loops=["c"],
        total_ops=2000,
        total_bytes=2000 * asked.key.op_bytes,
        cpu_seconds=0,
        use=use,
    )
    observed = ClusterObservations(4, **{"hosts": STORAGE, "ops_per_second": 500} | seen)
    return FindingInputs(asked, [sample], WORK, observed, leading=leading or {})


def record(**more):
    identity = {"at": datetime.now(UTC), "point": 0, "key": PUT.key, "repetition": 0, "attempt": 0}
    return TrialRecord(**identity, **{"measuring_seconds": 4, "work": WORK} | more)


def row_of(trial):
    raised = findings(trial)
    return summarize(trial.point, [record(findings=list(raised), voided_by=voiding(trial, raised))])


PYTHON = process(1.2, locked=0.7)
LIMITED = process(0.49, allowed=0.5, throttled=0.99)


@pytest.mark.parametrize(
    ("trial", "bound", "valid"),
    [
        pytest.param(evidence(PYTHON), True, False, id="sixteen threads of Python on 64 cores"),
        pytest.param(evidence(process(0.6, locked=0.4)), False, True, id="Python with time to spare"),
        pytest.param(evidence(process(3, locked=0.1)), False, True, id="threads that copy in the kernel"),
        pytest.param(evidence(process(3, thread=0.97)), True, False, id="one busy thread"),
        pytest.param(evidence(LIMITED), True, False, id="a limit that the namespace set"),
        pytest.param(evidence(LIMITED, client_cpu_limit=0.5), True, True, id="a limit that the spec set"),
        pytest.param(
            evidence(process(1.2, allowed=8, locked=0.7), client_cpu_limit=8), True, False, id="far below that limit"
        ),
        pytest.param(evidence(PYTHON, host("storage")), True, False, id="beside OSDs, with cores to spare"),
        pytest.param(
            evidence(process(0.95, allowed=2, locked=0.6), host("storage", 2, 0.7)), True, True, id="two shared cores"
        ),
        pytest.param(
            evidence(process(0.4, allowed=2), host("storage", 2, 1)), False, True, id="a saturated shared host"
        ),
        pytest.param(
            evidence(process(0.4, allowed=2, throttled=0.99), host("storage")), True, True, id="all in one container"
        ),
        pytest.param(evidence(process(0.8, allowed=4), host(cpus=4, busy=1)), True, False, id="a full client host"),
        pytest.param(
            evidence(process(0.8, allowed=4), host(cpus=4, busy=1), hosts={}), False, True, id="or perhaps Ceph's"
        ),
    ],
)
def test_a_row_that_a_client_limited_meets_no_expectation_unless_that_was_asked_for(trial, bound, valid):
    row = row_of(trial)
    rule = Expect.model_validate({"name": "fast", "metric": "opsPerSecond", "atLeast": 1})
    assert ("ClientBound" in row.findings, row.valid, judge(rule, [row]).met) == (bound, valid, valid)


def test_a_stored_record_with_a_bound_client_keeps_its_valid_row():
    assert summarize(PUT, [record(findings=[Finding.CLIENT_BOUND])]).valid


def test_an_operation_that_never_ended_is_not_forgotten_when_its_trial_is_repeated():
    row = summarize(PUT, [record(work=None, void_reason="stuck", findings=[Finding.NEVER_ENDED]), record()])
    assert (row.trials, row.valid, row.findings) == (1, False, ["NeverEnded"])


@pytest.mark.parametrize(("asked", "code"), [(PUT, "GatewayBound"), (CREATE, "MdsBound")])
def test_only_a_server_that_the_load_goes_through_is_named_and_counted(asked, code):
    servers = [
        ObservedServer("rgw", "the gateway on b", "b", process(3.9, allowed=4), host("b")),
        ObservedServer("mds", "mds.a on c", "c", process(1.1, locked=0.9), host("c")),
    ]
    trial = evidence(asked=asked, servers=servers)
    row = row_of(trial)
    assert (row.valid, [each for each in row.findings if each.endswith("Bound")]) == (True, [code])
    usage = trial.observed.usage(asked.key, trial.samples, WORK)
    used = usage.gateway and usage.gateway.user_cores, usage.mds and usage.mds.user_cores
    assert used == ((3.9, None) if asked is PUT else (None, 1.1))


def osds(*milliseconds, ops=20_000):
    rates = (
        {"messages": ops, "messageSeconds": 0, "storeOps": ops, "storeSeconds": ops * t / 1e3} for t in milliseconds
    )
    return {number: ObservedOsd(node="a", readings=readings(**each)) for number, each in enumerate(rates)}


@pytest.mark.parametrize(
    ("seen", "named"),
    [
        ({"osds": osds(4.5, *[0.2] * 47)}, [0]),
        ({"osds": osds(0.5, *[0.08] * 47)}, [0]),
        ({"osds": osds(0.1, *[0.02] * 47)}, []),
        ({"osds": osds(4.5, *[0.2] * 47, ops=50)}, []),
        ({"osds": osds(90, 2, 2), "hosts": {"a": host(busy=1)}}, []),
        ({"osds": osds(90, 2, 2), "hosts": {"a": host(), "b": host(busy=1)}}, [0]),
        ({"osds": osds(90, 80, 2, 2, 2), "hosts": {"a": host(busy=1)}, "harm": Harm(osds=[1])}, [1]),
    ],
)
def test_a_slow_osd_is_named_at_any_speed_but_not_for_waiting_for_a_cpu(seen, named):
    trial = evidence(**seen)
    assert [osd.id for osd in trial.observed.slow_osds] == named
    assert (Finding.SLOW_OSD in findings(trial)) == bool(named)


@pytest.mark.parametrize(
    ("operation", "most", "named"), [("randRead", 1.3, True), ("randRead", 1.1, False), ("write", 1.3, False)]
)
def test_uneven_primaries_matter_only_to_reads(operation, most, named):
    raised = findings(evidence(asked=point(operation), leading={0: 2 - most, 7: most}))
    assert raised.get(Finding.UNEVEN_PRIMARIES, "").startswith("osd.7 is the primary for 1.30 times") == named
