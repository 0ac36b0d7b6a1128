"""The pods of a baseline: a conductor of its own, and a probe on each node."""

from cephbench.api.base import Json
from cephbench.plan import baseline
from cephbench.plan.memory import CONDUCTOR_ALONE
from cephbench.plan.run import RunPlan
from cephbench.protocol.node import LINKS_DIR
from cephbench.provisioners import calling, media, objects

CONDUCTOR_JOB = "baseline"
ROLE = "probe"


def baseline_objects(plan: RunPlan, conductor_address: str, entropy: bytes) -> list[Json]:
    survey = baseline.survey(plan, plan.spec.timeouts.provision)
    command = ["python", "-m", "cephbench.conductor.baseline", "--survey", "/plan/survey.json"]
    main = objects.container(plan, calling.CONDUCTOR, command, mounts=calling.TOKEN_MOUNT | {"plan": "/plan"})
    volumes = calling.TOKEN_VOLUME | {"plan": {"configMap": {"name": CONDUCTOR_JOB}}}
    conductor = objects.pod_spec(main, volumes, **_on(plan, plan.placement.osd[0]))
    return [
        calling.token(plan, entropy),
        objects.orders(plan, CONDUCTOR_JOB, "survey.json", survey.model_dump_json()),
        *(_probe(plan, node, conductor_address, with_disks=survey.disk is not None) for node in survey.nodes),
        # Last, so that once it exists, all do.
        *calling.conductor_objects(plan, CONDUCTOR_JOB, conductor, CONDUCTOR_ALONE),
    ]


def _on(plan: RunPlan, node: str) -> Json:
    return objects.placed(plan, plan.spec.cluster.osd_spec if node in plan.placement.osd else plan.spec.clients, [node])


def _probe(plan: RunPlan, node: str, conductor_address: str, *, with_disks: bool) -> Json:
    network = plan.spec.cluster.network
    command = [*calling.agent_command("cephbench.agent.probe", conductor_address), "--address", "$(POD_IP)"]
    for flag, cidr in (("--public-network", network.public_cidr), ("--cluster-network", network.cluster_cidr)):
        # A client has no need of the cluster's network.
        if cidr and (node in plan.placement.osd or flag == "--public-network"):
            command += [flag, cidr]
    volumes, mounts = dict(calling.TOKEN_VOLUME), dict(calling.TOKEN_MOUNT)
    own = plan.layout.media_on(node) if with_disks else []
    links = {name: part for medium in own for name, (part, _) in baseline.extents(medium).items()}
    if links:
        command += ["--media", LINKS_DIR]
        volumes |= {"dev": media.host_path("/dev"), "links": {"emptyDir": {}}}
        mounts |= {"dev": "/dev", "links": LINKS_DIR}
    main = objects.container(plan, ROLE, command, mounts=mounts, privileged=bool(links))
    first = [media.linking(plan, "linkBlank", node, links)] if links else []
    pod = objects.pod_spec(
        main, volumes, initContainers=first, serviceAccountName=media.WRITER_ACCOUNT, **_on(plan, node)
    )
    return objects.job(plan, media.job_name(plan, ROLE, node), ROLE, pod)
