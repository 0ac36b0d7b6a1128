"""The operator dies between every two of its writes. The API server is real, and the nodes are stood in for."""

import asyncio
import json
import random

import pytest

from cephbench.api.reference import Ref
from cephbench.api.status import campaign as campaign_status
from tests.support.campaigns import campaign, variants
from tests.support.control_plane import SYSTEM
from tests.support.crashing import world
from tests.support.kubectl import KubectlError, assert_coherent, condition
from tests.support.specs import benchmark, workload

# It has every step but the inspection: media, a baseline, daemons, clients and a release.
FULL = {
    "cluster": {"osds": {"nodes": 2}},
    "clients": {"nodes": 1},
    "baseline": {"disk": {}},
    "workloads": [workload(concurrency=[1, 2], repetitions=2)],
    "expect": [{"name": "moves", "metric": "opsPerSecond", "atLeast": 1}],
}
# A run of FULL has no more than this, which the first test checks.
WRITES = 70
QUICK = random.Random(8).sample(range(1, WRITES), 2)


@pytest.fixture
def within(kubectl, operator):
    """Runs a coroutine on a World, while the operator's own process is down."""

    async def run(test):
        async with world(kubectl, operator.kubectl.kubeconfig) as made:
            outcome = await test(made)
            assert not any(made.nodes.media.values()), "media were left on a node"
            return outcome

    operator.kill()
    yield lambda test: asyncio.run(run(test))
    operator.start()


def assert_measured_once(kubectl, ended, trials):
    assert_coherent(ended)
    status = ended["status"]
    assert status["phase"] == "Succeeded", condition(ended, "Ready")
    assert status["progress"]["done"] == sum(row["trials"] for row in status["results"]) == trials
    selector = f"cephbench.io/benchmark-uid={ended['metadata']['uid']},cephbench.io/record=trial"
    copies = [json.loads(each["data"]["record.json"]) for each in kubectl.items("configmaps", "-l", selector)]
    assert len({(copy["point"], copy["repetition"]) for copy in copies}) == len(copies) == trials


def test_a_benchmark_succeeds_though_the_operator_dies_after_every_write(kubectl, within, record_property):
    async def test(world):
        world.dies_after = lambda number: True
        kubectl.apply(benchmark("stutter", **FULL))
        return await world.settle(), world.crashes

    (ended,), crashes = within(test)
    record_property("crash points", crashes)
    assert 40 < crashes <= WRITES
    assert_measured_once(kubectl, ended, 4)
    assert ended["status"]["expectations"][0]["met"]


@pytest.mark.thorough
@pytest.mark.parametrize("forced", [False, True])
def test_a_shared_kernel_is_restored_though_the_operator_dies_after_every_write(kubectl, within, forced):
    cluster = {"osds": {"nodes": 2}, "tuning": {"sysctls": {"vm.swappiness": 1}}}

    async def test(world):
        async def changed():
            return world.nodes.kernel == {"vm.swappiness": "1"}

        world.dies_after = lambda number: True
        kubectl.apply(benchmark("tuned", cluster=cluster, workloads=[workload(repetitions=1)]))
        while not await world.live(changed):
            pass
        if forced:
            kubectl("delete", "cb", "tuned", "--wait=false")
            kubectl.patch("cb", "tuned", {"metadata": {"finalizers": None}})
        return await world.settle(), world.nodes.kernel

    ended, kernel = within(test)
    assert kernel == {"vm.swappiness": "60"}
    assert [(each["status"]["phase"], each["status"]["tuning"][0]["before"]) for each in ended] == (
        [] if forced else [("Succeeded", "60")]
    )


@pytest.mark.thorough
def test_a_campaign_builds_each_once_though_the_operator_dies_after_every_write(kubectl, within, record_property):
    small = {"cluster": {"osds": {"nodes": 1}}, "workloads": [workload(repetitions=1)]}

    async def test(world):
        world.dies_after = lambda number: True
        kubectl.apply(campaign("stutter", small, variants=variants(a={}, b={}), builds=1))
        return await world.settle(campaign_status.KIND), world.crashes

    (ended,), crashes = within(test)
    record_property("crash points", crashes)
    assert ended["status"]["phase"] == "Succeeded", condition(ended, "Ready")
    assert [(each["number"], each["failedBuilds"]) for each in ended["status"]["rounds"]] == [(1, 0)]
    first, second = kubectl.items("cb")
    assert first["status"]["finishedAt"] <= second["status"]["startedAt"]
    for build in (first, second):
        assert_measured_once(kubectl, build, 1)


@pytest.mark.parametrize(
    "write", [pytest.param(n, marks=() if n in QUICK else pytest.mark.thorough) for n in range(1, WRITES)]
)
def test_a_benchmark_that_is_deleted_while_the_operator_is_dead_leaves_nothing(kubectl, within, write):
    async def test(world):
        world.dies_after = lambda number: number == write
        kubectl.apply(benchmark("doomed", **FULL))
        await world.live(world.at_rest)
        kubectl("delete", "cb", "doomed", "--wait=false")
        if write % 2 and kubectl.get("cb", "doomed"):
            kubectl.patch("cb", "doomed", {"metadata": {"finalizers": None}})
        return await world.settle()

    assert within(test) == []


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in range(2, 8))])
def test_two_operators_that_stall_at_random_do_no_harm(kubectl, within, seed):
    async def test(world):
        world.longest_delay, world.random = 0.3, random.Random(seed)
        kubectl.apply(benchmark("one", **FULL), benchmark("two", **FULL))
        return (await asyncio.gather(world.settle(), world.settle()))[0]

    first, second = sorted(within(test), key=lambda ended: ended["status"]["finishedAt"])
    assert first["status"]["finishedAt"] <= second["status"]["startedAt"]
    for ended in (first, second):
        assert_measured_once(kubectl, ended, 4)


def test_no_writer_can_start_once_the_wipe_may_have_begun(kubectl, within):
    async def test(world):
        async def osds():
            return await world.admin.find(Ref("v1", "Pod"), labels="cephbench.io/role=osd")

        async def releasing():
            return await world.admin.find(Ref("batch/v1", "Job"), labels="cephbench.io/role=release")

        kubectl.apply(benchmark("late", **FULL))
        await world.live(osds)
        pod = (await osds())[0]
        await world.live(releasing)
        stale = pod | {"metadata": {key: pod["metadata"][key] for key in ("name", "namespace")}}
        with pytest.raises(KubectlError, match='serviceaccount "writer" not found'):
            kubectl("-n", pod["metadata"]["namespace"], "create", "-f", "-", stdin=json.dumps(stale))
        await world.settle()

    within(test)


def test_a_namespace_whose_run_has_lost_its_state_and_its_claim_is_swept(kubectl, within):
    async def test(world):
        async def has_pods():
            return await world.admin.find(Ref("v1", "Pod"), labels="cephbench.io/role=mon")

        uid = kubectl.apply(benchmark("amnesia"))["metadata"]["uid"]
        await world.live(has_pods)
        kubectl("-n", SYSTEM, "delete", "configmap", f"cephbench-run-{uid}")
        return await world.settle()

    (ended,) = within(test)
    assert condition(ended, "Stalled")["reason"] == "RunStateLost"
