"""One node Job on each of some nodes, and how far they are."""

from dataclasses import dataclass, field

from cephbench.api.base import Json
from cephbench.api.refusal import listing
from cephbench.controller.decide import pods
from cephbench.controller.decide.snapshot import NamespaceContents, StepResult, create
from cephbench.controller.decide.state import RunState
from cephbench.objects import media
from cephbench.protocol.node.media import MediaAction, MediaReport


@dataclass
class NodeJobs:
    """Reports and problems are by node."""

    reports: dict[str, MediaReport] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    pending: list[str] = field(default_factory=list)
    to_create: list[Json] = field(default_factory=list)
    blocked_reason: str | None = None

    def wait(self, for_what: str) -> StepResult:
        return StepResult(
            create(self.to_create), waiting_for=self.blocked_reason or f"{for_what} on {listing(self.pending, 4)}"
        )


def run(state: RunState, contents: NamespaceContents, action: MediaAction, nodes: list[str]) -> NodeJobs:
    jobs, wiped = NodeJobs(), set(state.wiped)
    for node in nodes:
        name = media.job_name(state.plan, action, node)
        job, report, own = contents.jobs.get(name), contents.reports.get(name), contents.pods_of(name)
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
                jobs.to_create.append(media.node_job(state.plan, action, node, state.fsid, skip=wiped))
    return jobs
