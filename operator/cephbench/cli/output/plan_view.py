"""What a plan comes to, for people and for programs."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import yaml

from cephbench.analysis.compare.metrics import applies
from cephbench.analysis.compare.risk import Risk
from cephbench.analysis.findings.write_rules import is_too_short
from cephbench.api.base import Json, Model, grouped
from cephbench.api.refusal import listing
from cephbench.api.spec.media import SCRATCH_ANNOTATION, DeviceMatch
from cephbench.api.spec.volume_profiles import profile_fields
from cephbench.api.units import TIB, format_duration, format_size
from cephbench.api.words.figures import counted, rough_time
from cephbench.api.words.labels import SideLabels
from cephbench.cli.output.points import SHARED_COLUMNS, point_columns
from cephbench.cli.output.search import print_space
from cephbench.cli.output.streams import prose, say
from cephbench.cli.output.table import ABSENT, print_table
from cephbench.controller.decide.benchmark.status import planned
from cephbench.plan.campaign.configurations import CampaignPlan
from cephbench.plan.campaign.search.plan import SearchPlan
from cephbench.plan.campaign.steered import SteeredPlan
from cephbench.plan.features.survival import Survival, Tolerance, survival
from cephbench.plan.features.tuning import is_tuned
from cephbench.plan.media.layout import METADATA
from cephbench.plan.media.volumes import claimed_bytes
from cephbench.plan.run import RecordBudget, RunPlan
from cephbench.plan.timing import SLOW_OSD_BYTES, ages_devices
from cephbench.protocol.findings import Finding
from cephbench.protocol.measurement import AGED_SHARE, Point, PoolPlan
from cephbench.protocol.volumes import VolumeClaim

# A round that finds no smaller difference than this is hardly worth its time.
_USELESS_PERCENT = 100
_DEVIATION_PERCENTS = (2, 5, 10)
_LABEL = len("Survives: ")
_MADE = {
    "tmpfs": "files in RAM",
    "brd": "new brd disks",
    "zram": "new zram devices",
    "file": "new files",
    "volume": "newly claimed volumes",
}


@dataclass(frozen=True)
class Preview:
    name: str
    campaign: CampaignPlan | None
    plans: dict[str, RunPlan]


class AtRisk(Model):
    node: str
    device: str
    use: str
    # What only the node can tell, beside that the device is blank and free.
    only_if: list[str]


def _conditions(entry: str, match: DeviceMatch) -> list[str]:
    found = []
    if match.path and not fnmatchcase(entry, match.path):
        found.append(f"it also goes by a path like {match.path}")
    for name, value in match.replace(path=None).to_json().items():
        text = format_size(value) if name.endswith("Size") else value
        found.append(f"{name} {str(text).lower() if isinstance(text, bool) else text}")
    return found


def at_risk(plan: RunPlan) -> list[AtRisk]:
    """Every listed device that inspection could choose. No other is ever opened."""
    osds = plan.spec.cluster.osd_spec
    groups = [(use, g.match, g.per_node or osds.per_node, g.total) for use, g in (osds.devices or {}).items()]
    groups += [(METADATA, osds.metadata.match, None, None)] if osds.metadata else []
    found = []
    for node in plan.placement.osd:
        # The node refuses a pattern.
        entries = [entry for entry in plan.node(node).scratch_devices if not set(entry) & set("*?[")]
        for entry, (use, match, per_node, total) in ((entry, group) for entry in entries for group in groups):
            only_if = _conditions(entry, match or DeviceMatch())
            if per_node and per_node < len(entries):
                only_if.append(f"among the node's first {per_node} that fit")
            if total:
                only_if.append(f"among the first {total} that fit, a node at a time")
            found.append(AtRisk(node=node, device=entry, use=use, only_if=only_if))
    return found


def _round(preview: Preview) -> Json:
    """The least and the most builds of each plan, and for each deviation between builds the least difference found."""
    assert preview.campaign
    campaign, plans = preview.campaign, list(preview.plans.values())
    if isinstance(campaign, SteeredPlan):
        return {"leastBuildsInAll": campaign.least_in_all, "maxBuildsInAll": campaign.budget}
    most = campaign.most_builds(sum(len(plan.points) for plan in plans))
    least = min(campaign.least_builds, most)
    own = (point.key for pair in campaign.pairs for point in plans[pair.configuration].points)
    comparisons = sum(applies(metric, key) for key in own for metric in campaign.spec.metrics)
    found = {"builds": least, "maxBuilds": most}
    if not (comparisons and most > 1):
        return found
    risk = Risk(comparisons, looks=most - least + 1)
    differences = {str(each): round(100 * risk.least_difference(each / 100, most), 1) for each in _DEVIATION_PERCENTS}
    return found | {"smallestDifferencePercent": differences}


def _span(least: float, most: float) -> str:
    return " to ".join(dict.fromkeys(map(rough_time, (least, most))))


def _trials(point: Point) -> str:
    count, window = f"{point.repetitions}{'+' * (point.most_repetitions > point.repetitions)}", point.duration_seconds
    limit = f", within {format_duration(round(point.most_seconds))}" if point.stopping else ""
    return f"{count} of {format_duration(window)}{'+' * point.open_window}{limit}"


def as_json(preview: Preview) -> list[Json]:
    return [
        {
            "name": preview.name,
            **({"buildOf": label, **_round(preview)} if preview.campaign else {}),
            # The seed follows from a UID that does not exist yet.
            **planned(plan).model_dump(mode="json", exclude_none=True, exclude={"progress": True, "plan": {"seed"}}),
            "pools": [pool.to_json() for pool in plan.pools],
            **({"racks": plan.placement.racks} if plan.placement.racks else {}),
            **({"survives": survives.to_json()} if (survives := survival(plan)) else {}),
            "points": [
                point.key.to_json()
                | {"durationSeconds": point.duration_seconds, "repetitions": point.repetitions}
                | {"leastSeconds": point.least_seconds, "mostSeconds": point.most_seconds}
                for point in plan.points
            ],
            "mayErase": [device.to_json() for device in at_risk(plan)],
        }
        for label, plan in preview.plans.items()
    ]


def _tell(*lines: str) -> None:
    """Each line begins with its label, or with room for one."""
    say(*(part for line in lines for part in prose(line[_LABEL:], line[:_LABEL])))


def _pool(pool: PoolPlan) -> str:
    code = pool.erasure_code
    form = f"{code.k}+{code.m} {code.plugin}" if code else f"{counted(pool.size, 'copy', 'copies')}"
    compression = pool.compression and f"{pool.compression.mode} {pool.compression.algorithm} compression"
    details = (f"{form} by {pool.failure_domain}", compression, pool.device_class, pool.pgs and f"{pool.pgs} PGs")
    return f"{pool.name} ({', '.join(str(detail) for detail in details if detail)})"


def _lost(losses: Tolerance) -> str:
    hosts = counted(losses.hosts, "host") if losses.hosts else "no host"
    if losses.racks:
        return f"{counted(losses.racks, 'rack')} or {hosts}"
    return f"{hosts} but no rack" if losses.hosts and losses.racks == 0 else hosts


def _print_survival(survives: Survival) -> None:
    named = [(f"pool {each.pool}", each) for each in survives.pools]
    named += [("each metadata pool", survives.metadata_pools)] if survives.metadata_pools else []
    lines = [
        f"{name} keeps its data through the loss of {_lost(of.keeps_data)},"
        f" and serves through {_lost(of.keeps_serving)}"
        for name, of in named
    ]
    quorum = survives.keeps_quorum
    fate = f"keep a quorum through {_lost(quorum)}" if quorum.hosts else "can lose their quorum with a single host"
    lines.append(f"the monitors, without which nothing serves, {fate}")
    _tell(*(f"{'' if number else 'Survives:':<10}{line}" for number, line in enumerate(lines)))


def _claim(claim: VolumeClaim) -> str:
    whose = "for all clients" if claim.shared else "for each client"
    return f"{format_size(claim.size_bytes)} of {claim.storage_class} ({claim.mode}) {whose}"


def _records(budget: RecordBudget) -> str:
    limit, whole = format_size(budget.limit), format_size(budget.unthinned)
    size = f"thinned from up to {whole} to" if budget.unthinned > budget.limit else f"up to {whole} of"
    return f"{size} the budget of {limit} in etcd. Until teardown they are stored twice"


def _print_bursts(plan: RunPlan) -> None:
    on_media = (point for point in plan.points if point.key.on_volumes or not plan.spec.in_ram)
    if short := dict.fromkeys(point.key.workload for point in on_media if is_too_short(point)):
        _tell(
            f"Void:     the writes of {listing(short)}, since the stated warm-up ends inside the disks' first burst",
            f"          {Finding.WRITE_BURST.next_step}",
        )


def _print_volumes(plan: RunPlan) -> None:
    if plan.claims:
        _tell(f"Volumes:  {listing(map(_claim, plan.claims), 16, '; ')}. {format_size(claimed_bytes(plan))} in all")
    if plan.life_cases:
        cases = listing((case.key for case in plan.life_cases), 32, "; ")
        _tell(f"Lives:    {cases}. {counted(plan.life_rounds, 'round')}, with up to {format_size(claimed_bytes(plan))}")
        lacks = {
            (case.key.storage_class, *skipped): None for case in plan.life_cases for skipped in case.skipped.items()
        }
        for name, step, why in lacks:
            _tell(f"Skips:    {step} on {name}, since {why}")
    for name, fields in profile_fields(plan.spec.to_json()).items():
        written = yaml.safe_dump(fields, default_flow_style=True, sort_keys=False, width=1000)
        _tell(f"Profile:  {name} has {written.strip()}")


def _print_erasure(plan: RunPlan, wide: bool) -> None:
    if not plan.spec.uses_ceph:
        _tell("Erases:   no device. It writes only to volumes that it claims")
        return
    if not plan.spec.builds_cluster:
        _tell("Erases:   no device. It adds pools of its own to the existing cluster, and removes them")
        return
    if not (devices := at_risk(plan)):
        _tell(f"Erases:   no device. The OSDs get {_MADE.get(plan.spec.cluster.osd_spec.kind, 'none')}")
        return
    count = len({(device.node, device.device) for device in devices})
    which = f"up to these {count} devices, which their nodes list" if count > 1 else "this device, which its node lists"
    _tell(f"Erases:   {which} in {SCRATCH_ANNOTATION}, and no other")
    print_table(
        [{"node": d.node, "device": d.device, "as": d.use, "only if": "; ".join(d.only_if) or ABSENT} for d in devices],
        wide,
    )
    say(
        "",
        *prose(
            "The rest is settled on each node when the run starts: a device that is in use or has a signature is passed"
            ' over, "only if" is checked, and the number of OSDs, their RAM and the pools\' PGs follow from what is'
            " left."
        ),
    )


def _print_plan(title: str, plan: RunPlan, wide: bool) -> tuple[int, int]:
    summary, placement = planned(plan).plan, plan.placement
    assert summary
    times = summary.least_seconds or 0, summary.most_seconds or 0
    further = " or more" * any(point.most_repetitions > point.repetitions for point in plan.points)
    cluster = f"{', '.join(filter(None, (plan.provisioner, plan.image)))} ({plan.reason})"
    say(*prose(title, further="  "))
    _tell(f"Cluster:  {cluster if plan.points or plan.life_cases else 'none is built, since there is no workload'}")
    if baseline := plan.spec.baseline:
        parts = (baseline.disks and "fio on the OSDs' media, which it overwrites", baseline.links and "iperf3")
        _tell(f"Baseline: {'; '.join(str(part) for part in parts if part)}")
    if placement.osd:
        sizes = listing(dict.fromkeys(format_size(osd.size) for osd in plan.layout.osds))
        count = f"{len(plan.layout.osds)} of {sizes}" if plan.layout.osds else "one or more for each device,"
        _tell(f"OSDs:     {count} on {listing(placement.osd)}")
    if placement.racks:
        racks = grouped(placement.osd, placement.racks.__getitem__)
        _tell(f"Racks:    {listing((f'{rack} ({listing(nodes, 4)})' for rack, nodes in racks.items()), 16)}")
    if plan.points:
        _tell(f"Clients:  {placement.agents} on {listing(placement.client)}")
    if plan.points and plan.spec.uses_ceph:
        _tell(f"Pools:    {listing(map(_pool, plan.pools) if plan.pools else plan.spec.pool_names, 16)}")
    if survives := survival(plan):
        _print_survival(survives)
    _print_volumes(plan)
    _tell(
        f"RAM:      {format_size(summary.memory_bytes) if summary.memory_bytes else 'follows from the devices'}",
        f"Work:     {counted(summary.points, 'point')}, {counted(summary.trials, 'trial')}{further}",
        f"Time:     {_span(*times)}, with provisioning, data sets and teardown",
    )
    if ages_devices(plan):
        minutes = round(TIB * AGED_SHARE / SLOW_OSD_BYTES / 60)
        on_top = f", which adds {minutes} minutes for each TiB of one if each takes 100 MiB/s"
        _tell(f"Ages:     flash, by writing a third of each device{'' if plan.layout.osds else on_top}")
    _print_bursts(plan)
    if plan.record_budget:
        _tell(f"Records:  {_records(plan.record_budget)}")
    if is_tuned(plan.spec) and (tuning := plan.spec.cluster.tuning):
        names = [*tuning.replace(sysctls=None).to_json(), *(tuning.sysctls or ())]
        _tell(f"Tunes:    {listing(names, 34)} on {listing(node.name for node in plan.nodes)}, until teardown")
    if profiles := sum(point.profile is not None for point in plan.points):
        _tell(f"Profiles: {counted(profiles, 'more trial')} under perf, not counted")
    _print_erasure(plan, wide)
    columns = point_columns([point.key for point in plan.points], wide)
    rows = [cells | {"trials": _trials(point)} for cells, point in zip(columns, plan.points, strict=True)]
    print_table(rows, wide, spare=("engine",), shared=SHARED_COLUMNS)
    return times


def _print_round(preview: Preview, times: Sequence[tuple[int, int]]) -> None:
    found = _round(preview)
    least, most = found["builds"], found["maxBuilds"]
    builds = " to ".join(dict.fromkeys(str(len(times) * count) for count in (least, most)))
    total = _span(least * sum(low for low, _ in times), most * sum(high for _, high in times))
    say("", *prose(f"A round of {preview.name}: {builds} build{'s' * (builds != '1')}, in {total}"))
    if differences := found.get("smallestDifferencePercent"):
        if min(differences.values()) >= _USELESS_PERCENT:
            say("So few builds can show only that one side is several times as fast: raise builds, or remove it.")
            return
        say("The smallest difference that it finds four times in five:")
        say(*(f"  {each:g}%, if builds of one kind deviate by {deviation}%" for deviation, each in differences.items()))


def _print_steered(preview: Preview, campaign: SteeredPlan, times: Sequence[tuple[int, int]]) -> None:
    least = campaign.least_in_all
    total = _span(least * min(low for low, _ in times), campaign.budget * max(high for _, high in times))
    if isinstance(campaign, SearchPlan):
        print_space(campaign)
    builds = (
        f"{' to '.join(map(str, dict.fromkeys((least, campaign.budget))))} builds, each chosen by the results before it"
    )
    say("", *prose(f"A round of {preview.name}: {builds}, in {total}"))
    if hidden := len(preview.plans) - len(times):
        say(*prose(f"`-o wide` shows {counted(hidden, 'further configuration')}, which can all be built."))


def _worth_showing(preview: Preview) -> dict[str, RunPlan]:
    """A steered round may list hundreds of configurations. Each one that puts other devices at risk is shown."""
    if not isinstance(preview.campaign, SteeredPlan):
        return preview.plans
    shown, risks = {}, []
    for index, (label, plan) in enumerate(preview.plans.items()):
        if (risk := at_risk(plan)) not in risks or index in preview.campaign.openers:
            shown[label] = plan
            risks.append(risk)
    return shown


def print_previews(previews: Sequence[Preview], wide: bool) -> None:
    gap = ""
    for preview in previews:
        times, labels = [], SideLabels(preview.campaign.spec.to_json() if preview.campaign else {})
        for label, plan in (preview.plans if wide else _worth_showing(preview)).items():
            print(gap, end="")
            build = f": a build of {labels.stored(label)}" if preview.campaign else ""
            times.append(_print_plan(preview.name + build, plan, wide))
            gap = "\n"
        if isinstance(preview.campaign, SteeredPlan):
            _print_steered(preview, preview.campaign, times)
        elif preview.campaign:
            _print_round(preview, times)
