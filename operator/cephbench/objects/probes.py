"""The pods of a baseline: a conductor of its own, and a probe on each node."""

from cephbench.api.base import Json
from cephbench.objects import builders, conductor_access, media
from cephbench.plan import baseline
from cephbench.plan.memory import CONDUCTOR_ALONE
from cephbench.plan.run import RunPlan
from cephbench.protocol.node.media import LINKS_DIR

CONDUCTOR_JOB = "baseline"
ROLE = "probe"


def baseline_objects(plan: RunPlan, conductor_address: str, entropy: bytes) -> list[Json]:
    baseline_plan = baseline.baseline_plan(plan, plan.spec.timeouts.provision)
    command = ["python", "-m", "cephbench.conductor.baseline", "--plan", "/plan/baseline.json"]
    main = builders.container(
        plan, conductor_access.CONDUCTOR, command, mounts=conductor_access.TOKEN_MOUNT | {"plan": "/plan"}
    )
    volumes = conductor_access.TOKEN_VOLUME | {"plan": {"configMap": {"name": CONDUCTOR_JOB}}}
    conductor = builders.pod_spec(main, volumes, **_on(plan, plan.placement.osd[0]))
    return [
        conductor_access.token(plan, entropy),
        builders.orders(plan, CONDUCTOR_JOB, "baseline.json", baseline_plan.model_dump_json()),
        *(
            _probe(plan, node, conductor_address, with_disks=baseline_plan.disk is not None)
            for node in baseline_plan.nodes
        ),
        # Last, so that once it exists, all do.
        *conductor_access.conductor_objects(plan, CONDUCTOR_JOB, conductor, CONDUCTOR_ALONE),
    ]


def _on(plan: RunPlan, node: str) -> Json:
    return builders.placed(
        plan, plan.spec.cluster.osd_spec if node in plan.placement.osd else plan.spec.clients, [node]
    )


def _probe(plan: RunPlan, node: str, conductor_address: str, *, with_disks: bool) -> Json:
    network = plan.spec.cluster.network
    command = [*conductor_access.agent_command("cephbench.agent.probe", conductor_address), "--address", "$(POD_IP)"]
    for flag, cidr in (("--public-network", network.public_cidr), ("--cluster-network", network.cluster_cidr)):
        # A client has no need of the cluster's network.
        if cidr and (node in plan.placement.osd or flag == "--public-network"):
            command += [flag, cidr]
    volumes, mounts = dict(conductor_access.TOKEN_VOLUME), dict(conductor_access.TOKEN_MOUNT)
    own = plan.layout.media_on(node) if with_disks else []
    links = {name: part for medium in own for name, (part, _) in baseline.extents(medium).items()}
    if links:
        command += ["--media", LINKS_DIR]
        volumes |= {"dev": media.host_path("/dev"), "links": {"emptyDir": {}}}
        mounts |= {"dev": "/dev", "links": LINKS_DIR}
    main = builders.container(plan, ROLE, command, mounts=mounts, privileged=bool(links))
    first = [media.linking(plan, "linkBlank", node, links)] if links else []
    pod = builders.pod_spec(
        main, volumes, initContainers=first, serviceAccountName=media.WRITER_ACCOUNT, **_on(plan, node)
    )
    return builders.job(plan, media.job_name(plan, ROLE, node), ROLE, pod)
