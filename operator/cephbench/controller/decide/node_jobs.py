"""One node Job on each of some nodes, and how far they are."""

from dataclasses import dataclass, field

from cephbench.api.base import Json
from cephbench.api.refusal import listing
from cephbench.controller.decide import pods
from cephbench.controller.decide.snapshot import Inside, Move, create
from cephbench.controller.decide.state import RunState
from cephbench.protocol.node import Action, Report
from cephbench.provisioners import media


@dataclass
class NodeJobs:
    """Reports and problems are by node."""

    reports: dict[str, Report] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    pending: list[str] = field(default_factory=list)
    to_create: list[Json] = field(default_factory=list)
    hindrance: str | None = None

    def wait(self, for_what: str) -> Move:
        return Move(create(self.to_create), waiting_for=self.hindrance or f"{for_what} on {listing(self.pending, 4)}")


def run(state: RunState, inside: Inside, action: Action, nodes: list[str]) -> NodeJobs:
    jobs, wiped = NodeJobs(), set(state.wiped)
    for node in nodes:
        name = media.job_name(state.plan, action, node)
        job, report, own = inside.jobs.get(name), inside.reports.get(name), inside.pods_of(name)
        if job and report:
            jobs.reports[node] = report
            if report.problems:
                jobs.problems[node] = listing(report.problems, 4, "; ")
        elif job and (pods.job_failed(job) or (job.get("status", {}).get("succeeded") and not own)):
            jobs.problems[node] = f"Job {name} on {node} gave no report: {pods.last_words(own)}"
        else:
            jobs.pending.append(node)
            jobs.hindrance = jobs.hindrance or pods.hindrance(own)
            # The pod of a Job that was deleted for another try has to be gone first.
            if not job and not own:
                jobs.to_create.append(media.node_job(state.plan, action, node, state.fsid, skip=wiped))
    return jobs
