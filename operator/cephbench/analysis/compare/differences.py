"""What differed between two runs, by what each of them recorded."""

from collections.abc import Iterator
from typing import NamedTuple

from cephbench.api.refusal import listing
from cephbench.api.status.benchmark import BenchmarkStatus


class _Fact(NamedTuple):
    name: str
    # A run records only the options that differ from their defaults.
    is_option: bool = False


RunFacts = dict[_Fact, str]


def facts_of(status: BenchmarkStatus) -> RunFacts:
    facts = {_Fact(name): value for name, value in _general_facts(status)}
    for daemon, options in status.provenance.options.items() if status.provenance else ():
        facts |= {_Fact(f"option {daemon}/{name}", is_option=True): value for name, value in options.items()}
    return {fact: str(value) for fact, value in facts.items() if value not in (None, "")}


def between(ours: RunFacts, theirs: RunFacts) -> list[str]:
    """A line for each, as in `Ceph version: 20.2.4, against 18.2.7`."""

    def shown(facts: RunFacts, fact: _Fact) -> str:
        is_default = fact.is_option and any(other.is_option for other in facts)
        return facts.get(fact, "the default" if is_default else "none recorded")

    differing = [fact for fact in ours | theirs if ours.get(fact) != theirs.get(fact)]
    return [f"{fact.name}: {shown(ours, fact)}, against {shown(theirs, fact)}" for fact in differing]


def _general_facts(status: BenchmarkStatus) -> Iterator[tuple[str, object]]:
    if cluster := status.cluster:
        yield "provisioner", cluster.provisioner
        yield "Ceph version", cluster.ceph_version
        yield "Ceph image", cluster.image_digest
        yield "object store", cluster.object_store
        yield "file system", cluster.file_system
        yield "messenger", cluster.transport
        yield "OSDs", cluster.osds
    for pool in status.pools or ():
        settings = pool.model_dump(include={"size", "failure_domain", "device_class", "pgs"})
        for name, value in (settings | (pool.erasure_coded.to_json() if pool.erasure_coded else {})).items():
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
