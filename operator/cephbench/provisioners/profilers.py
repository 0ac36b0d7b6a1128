"""The pods that run perf."""

from cephbench.api.base import Json
from cephbench.plan.permissions import scheduled_parts
from cephbench.plan.profiles import profiled_nodes
from cephbench.plan.run import RunPlan
from cephbench.provisioners import calling, media, objects

ROLE = "profiler"


def profiler_jobs(plan: RunPlan, conductor_address: str) -> list[Json]:
    """One on each node whose daemon may be chosen. It waits, at next to no cost, until it is asked."""
    command = [*calling.agent_command("cephbench.agent", conductor_address), "--profiler"]
    main = objects.container(plan, ROLE, command, mounts=calling.TOKEN_MOUNT, privileged=True)
    parts, made = scheduled_parts(plan.spec), []
    for node in profiled_nodes(plan.spec, plan.placement):
        part = next(part for role, (_, part) in parts.items() if node in plan.placement.by_role[role])
        pod = objects.pod_spec(main, calling.TOKEN_VOLUME, hostPID=True, **objects.placed(plan, part, [node]))
        made.append(objects.job(plan, media.job_name(plan, ROLE, node), ROLE, pod, backoffLimit=2))
    return made
