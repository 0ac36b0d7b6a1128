"""What differed between two runs, by what each of them recorded."""

from collections.abc import Iterator

from cephbench.api.refusal import listing
from cephbench.api.status.benchmark import BenchmarkStatus

RunFacts = dict[str, str]


def facts_of(status: BenchmarkStatus) -> RunFacts:
    return {name: str(value) for name, value in _facts(status) if value not in (None, "")}


def differences(ours: BenchmarkStatus, theirs: BenchmarkStatus) -> list[str]:
    return between(facts_of(ours), facts_of(theirs))


def between(ours: RunFacts, theirs: RunFacts) -> list[str]:
    """A line for each, as in `Ceph version: 20.2.4, against 18.2.7`."""

    def shown(facts: RunFacts, name: str) -> str:
        recorded = name.startswith("option ") and any(other.startswith("option ") for other in facts)
        return facts.get(name, "the default" if recorded else "none recorded")

    names = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return [f"{name}: {shown(ours, name)}, against {shown(theirs, name)}" for name in names]


def _facts(status: BenchmarkStatus) -> Iterator[tuple[str, object]]:
    if cluster := status.cluster:
        yield "provisioner", cluster.provisioner
        yield "Ceph version", cluster.ceph_version
        yield "Ceph image", cluster.image_digest
        yield "object store", cluster.object_store
        yield "file system", cluster.file_system
        yield "messenger", cluster.transport
        yield "OSDs", cluster.osds
    for pool in status.pools or ():
        shape = pool.model_dump(include={"size", "failure_domain", "device_class", "pgs"})
        for name, value in (shape | (pool.erasure_coded.to_json() if pool.erasure_coded else {})).items():
            yield f"pool {pool.name}, {name}", value
    for role in ("osd", "client"):
        nodes = [node for node in status.nodes or () if role in node.roles]
        yield f"{role} nodes", listing(node.name for node in nodes) if nodes else None
        for name in ("kernel", "cpu", "governor", "mitigations"):
            yield f"{role} nodes, {name}", "; ".join(sorted({getattr(node, name) or "" for node in nodes} - {""}))
    yield "devices", "; ".join(sorted({device for node in status.nodes or () for device in node.devices or ()}))
    if provenance := status.provenance:
        yield "client image", provenance.client_image_digest
        yield from provenance.tools.items()
        for daemon, options in provenance.options.items():
            yield from ((f"option {daemon}/{name}", value) for name, value in options.items())
