"""One Job on each of some nodes, and how far they are."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Generic

from cephbench.api.base import Json
from cephbench.api.refusal import listing
from cephbench.controller.decide import pods
from cephbench.controller.decide.snapshot import NamespaceContents, NodeReport, StepResult, create
from cephbench.controller.decide.state import RunState
from cephbench.objects import media
from cephbench.plan.run import RunPlan
from cephbench.protocol.node.media import MediaAction, MediaReport


@dataclass
class NodeJobs(Generic[NodeReport]):
    """Reports and problems are by node. A node whose report has problems is in both."""

    reports: dict[str, NodeReport] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    failed: list[Json] = field(default_factory=list)
    pending: list[str] = field(default_factory=list)
    to_create: list[Json] = field(default_factory=list)
    blocked_reason: str | None = None

    @property
    def succeeded(self) -> set[str]:
        return self.reports.keys() - self.problems.keys()

    def wait(self, for_what: str) -> StepResult:
        waiting_for = self.blocked_reason or f"{for_what} on {listing(self.pending, 4)}"
        return StepResult(create(self.to_create), waiting_for=waiting_for)


def run(
    plan: RunPlan,
    contents: NamespaceContents,
    role: str,
    nodes: Iterable[str],
    reports: Mapping[str, NodeReport],
    job_for: Callable[[str], Json],
) -> NodeJobs[NodeReport]:
    jobs = NodeJobs[NodeReport]()
    for node in nodes:
        name = media.job_name(plan, role, node)
        job, report, own = contents.jobs.get(name), reports.get(name), contents.pods_of(name)
        if job and report:
            jobs.reports[node] = report
            if report.problems:
                jobs.problems[node] = listing(report.problems, 4, "; ")
        elif job and (pods.job_failed(job) or (job.get("status", {}).get("succeeded") and not own)):
            jobs.problems[node] = f"Job {name} on {node} gave no report: {pods.exit_message(own)}"
        else:
            jobs.pending.append(node)
            jobs.blocked_reason = jobs.blocked_reason or pods.blocked_reason(own)
            # The pod of a Job that was deleted for another try has to be gone first.
            if not job and not own:
                jobs.to_create.append(job_for(node))
        if job and node in jobs.problems:
            jobs.failed.append(job)
    return jobs


def on_media(
    state: RunState, contents: NamespaceContents, action: MediaAction, nodes: list[str]
) -> NodeJobs[MediaReport]:
    job_for = partial(media.node_job, state.plan, action, fsid=state.fsid, skip=set(state.wiped))
    return run(state.plan, contents, action, nodes, contents.reports, job_for)
