"""How the figures were made, and on what."""

from collections.abc import Iterator, Sequence

import yaml

from cephbench import __version__
from cephbench.api.base import grouped
from cephbench.api.refusal import listing
from cephbench.api.spec.workloads import Workload
from cephbench.api.status.benchmark import NodeStatus
from cephbench.api.status.pools import ObservedPool
from cephbench.api.status.results import Result
from cephbench.api.units import format_duration, format_size
from cephbench.api.words.figures import counted
from cephbench.cli.report.data import ReportData, Run
from cephbench.cli.report.document import Section, Table, table
from cephbench.cli.report.words import joined, number
from cephbench.exports.loaded import Campaign
from cephbench.workloads.registry import KINDS


def method(report: ReportData) -> Iterator[Section]:
    paragraphs = []
    if report.entries:
        paragraphs += [
            "All clients start together. After a warm-up that is not counted, a trial's rate is the work that they all"
            " finished inside one shared window, over its length; stalled seconds count. Trials ran in a shuffled"
            " order, and a row has their median if their duration was fixed, or else the rate over all of them."
            " Its spread covers the true median 95% of the time with six trials"
            " or more; with fewer it is the lowest and the highest. Percentiles come from merged histograms, within"
            " 0.8%. A figure that was not measured is left blank. MiB is 1,048,576 bytes.",
            " ".join(KINDS[engine].method for engine in dict.fromkeys(entry.row.engine for entry in report.entries)),
        ]
    if any(run.benchmark.status.baseline for run in report.runs):
        paragraphs.append("The baseline is fio with direct I/O on the OSDs' own media, and iperf3 between the nodes.")
    if any(part.comparisons for part in report.parts):
        paragraphs.append(
            "A campaign compares the geometric means of its builds' figures, and each sample is a freshly built"
            " cluster. A benchmark compares its rows' own figures, each sample is a trial, and the verdict holds for"
            " that build alone. The interval is Student's on the logarithms, allows for unequal noise, and is widened"
            " for the number of comparisons."
        )
    if paragraphs:
        yield Section("method", "Method", paragraphs)


def _pool(pool: ObservedPool) -> str:
    code = pool.erasure_coded
    return joined(
        f"erasure code {code.k}+{code.m}" if code else f"replicated, size {pool.size}",
        joined(code.plugin, code.technique, "with optimizations" * code.optimizations) if code else None,
        f"{pool.compression.label} compression" if pool.compression else None,
        f"spread over {pool.failure_domain}s",
        pool.device_class,
        f"{pool.pgs} PGs",
        f"survives the loss of {counted(pool.survives_hosts, 'host')}"
        + ("" if pool.survives_racks is None else f" or {counted(pool.survives_racks, 'rack')}"),
    )


def _node(node: NodeStatus) -> str:
    details = {"kernel": node.kernel, "CPU": node.cpu, "governor": node.governor, "mitigations": node.mitigations}
    told = [f"{name} {text}" for name, text in details.items() if text]
    return "; ".join([*told, *(node.devices or ())])


def _facts(run: Run) -> Iterator[tuple[str, str | None]]:
    spec, status = run.benchmark.spec, run.benchmark.status
    if spec.uses_ceph and (cluster := status.cluster):
        osds = counted(cluster.osds, "OSD") if cluster.osds else None
        yield "Ceph", joined(cluster.ceph_version, cluster.store, cluster.file_system, osds)
        yield "Messenger", cluster.transport
        # A campaign writes its choice into the spec of each build, so their reason says nothing.
        yield "Built by", cluster.provisioner if run.build else f"{cluster.provisioner}: {cluster.reason}"
        yield "Ceph image", joined(cluster.image, cluster.image_digest)
    if made := status.provenance:
        yield "Client image", made.client_image_digest
        yield "Tools", joined(*(f"{tool} {version}" for tool, version in made.tools.items()))
    yield from ((f"Pool {pool.name}", _pool(pool)) for pool in status.pools or ())
    yield from ((f"Workload {each.name}", _lengths(each, status.results or ())) for each in spec.workloads)
    for told, nodes in grouped(status.nodes or (), _node).items():
        names = listing((f"{n.name} ({joined(*n.roles)})" for n in nodes), 6, "; ")
        yield "Nodes", f"{names}: {told}" if told else names
    if status.devices:
        yield "Devices", listing((f"{d.node} {d.path} ({format_size(d.size_bytes)})" for d in status.devices), 12, "; ")
    for tuned in status.tuning or ():
        where = {"Node": "on", "Pod": "in the pods of", "Device": "on the OSDs' devices of"}[tuned.scope]
        driver = tuned.idle_driver and f"cpuidle driver {tuned.idle_driver}"
        setting = f"{tuned.setting} = {tuned.value} {where} {counted(tuned.nodes, 'node')}"
        yield "Tuning", joined(setting, f"before {tuned.before}", driver)
    if not run.build:
        yield "Seed", str(status.plan.seed) if status.plan else None
        yield "Time", " to ".join(f"{at:%Y-%m-%d %H:%M:%S %Z}" for at in (status.started_at, status.finished_at) if at)
        yield "UID", run.benchmark.resource["metadata"].get("uid")


def _options(run: Run) -> Iterator[tuple[str, str | None]]:
    """Each option once, with the daemons that have it."""
    made = run.benchmark.status.provenance
    settings = (
        (daemon, f"{name} = {value or '(empty)'}")
        for daemon, options in (made.options if made else {}).items()
        for name, value in options.items()
    )
    for option, holders in grouped(settings, lambda setting: setting[1]).items():
        yield joined(*(daemon for daemon, _ in holders)), option


def _shared(report: ReportData, facts: list[tuple[str, str | None, str]]) -> list[tuple[str, str, str]]:
    """Each fact once, with whom it holds for unless that is everyone. So differences stand out."""
    everyone = {run.source for run in report.runs}
    holders = grouped((fact for fact in facts if fact[1]), lambda fact: fact[:2])
    return [
        (name, value or "", "" if set(sources) == everyone else listing(sources))
        for (name, value), group in holders.items()
        for sources in [dict.fromkeys(source for *_, source in group)]
    ]


def _rounds(campaign: Campaign, title: str) -> list[Table]:
    rows = [
        {
            "round": f"Round {each.number}",
            "started": f"{each.started_at:%Y-%m-%d %H:%M %Z}",
            "seed": str(each.seed),
            "verdict": each.verdict or "",
            "outcome": each.message or each.reason or "running",
        }
        for each in campaign.status.rounds or ()
    ]
    return table(rows, title=title)


def _builds(report: ReportData) -> list[Table]:
    rows = [
        {
            "build": f"{run.source}, build {run.build}",
            "benchmark": run.benchmark.name,
            "seed": str(status.plan.seed) if status.plan else "",
            "ready after s": number(status.timings.provision_seconds) if status.timings else "",
            "outcome": ready.reason if (ready := status.condition("Ready")) else "",
        }
        for run in report.runs
        for status in [run.benchmark.status]
        if run.build
    ]
    failed = [index for index, row in enumerate(rows) if row["outcome"] != "Succeeded"]
    return table(rows, flagged=failed, title="Builds")


def provenance(report: ReportData) -> Iterator[Section]:
    facts = _shared(report, [(*fact, run.source) for run in report.runs for fact in _facts(run)])
    ordered = (fact for group in grouped(facts, lambda fact: fact[0]).values() for fact in group)
    options = _shared(report, [(*option, run.source) for run in report.runs for option in _options(run)])
    tables = table([{"what": what, "value": value, "only in": holders} for what, value, holders in ordered])
    for part in report.parts:
        if isinstance(part.subject, Campaign):
            tables += _rounds(part.subject, f"Rounds of {part.name}")
    tables += _builds(report)
    settings = [
        {"daemon": daemon, "options": "; ".join(option for _, option, _ in group), "only in": holders}
        for (daemon, holders), group in grouped(options, lambda option: (option[0], option[2])).items()
    ]
    tables += table(settings, title="Ceph options that differ from their defaults")
    paths = {short: path for part in report.parts for short, path in part.sides.paths.items()}
    tables += table(
        [{"label": short, "field": path} for short, path in paths.items()], title="What the labels stand for"
    )
    listings = {
        f"The spec of {part.name}": yaml.safe_dump(part.subject.resource["spec"], default_flow_style=None, width=100)
        for part in report.parts
    }
    yield Section("provenance", "Provenance", [f"Written by cephbench {__version__}."], [], tables, listings)


def _lengths(workload: Workload, rows: Sequence[Result]) -> str:
    """What the spec leaves out is told by the rows."""
    own = [row for row in rows if row.workload == workload.name]
    counts = sorted({row.trials for row in own}) if own and not workload.repetitions else [workload.repetitions or 0]
    trials = counted(counts[0], "trial") if len(counts) == 1 else f"{counts[0]} to {counts[-1]} trials"
    shortest = workload.duration or min((row.window_seconds for row in own if row.window_seconds), default=0)
    window = f" of {format_duration(shortest)}{'' if workload.duration else ' or more'}" if shortest else ""
    warmup = "a warm-up" if workload.warmup is None else f"{format_duration(workload.warmup)} of warm-up"
    return f"{trials if counts[-1] else 'Trials'}{window} after {warmup}"
