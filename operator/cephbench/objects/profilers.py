"""The pods that run perf."""

from cephbench.api.base import Json
from cephbench.objects import builders, conductor_access, media
from cephbench.plan.checks.permissions import scheduled_parts
from cephbench.plan.features.profiles import profiled_nodes
from cephbench.plan.run import RunPlan

ROLE = "profiler"


def profiler_jobs(plan: RunPlan, conductor_address: str) -> list[Json]:
    """One on each node whose daemon may be chosen. It waits, at next to no cost, until it is asked."""
    command = [*conductor_access.agent_command("cephbench.agent", conductor_address), "--profiler"]
    main = builders.container(plan, ROLE, command, mounts=conductor_access.TOKEN_MOUNT, privileged=True)
    parts, made = scheduled_parts(plan.spec), []
    for node in profiled_nodes(plan.spec, plan.placement):
        part = next(part for role, (_, part) in parts.items() if node in plan.placement.by_role[role])
        pod = builders.pod_spec(
            main, conductor_access.TOKEN_VOLUME, hostPID=True, **builders.placed(plan, part, [node])
        )
        made.append(builders.job(plan, media.job_name(plan, ROLE, node), ROLE, pod, backoffLimit=2))
    return made
