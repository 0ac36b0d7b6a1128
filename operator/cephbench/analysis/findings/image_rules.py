"""What a client's cache, a clone or a snapshot did to a load on images."""

from cephbench.analysis.findings.inputs import FindingInputs, Rule
from cephbench.protocol.findings import Finding

_NOTICEABLE_SHARE = 0.02


def _client_cache(trial: FindingInputs) -> str | None:
    key, said = trial.point.key, []
    if key.client_cache in ("writearound", "writeback") and key.read_share < 1 and not key.sync:
        said.append("A write counted as done once it was in the client's memory.")
    cephs, clients = trial.served.bytes, trial.client_bytes
    if key.client_absorbs and cephs is None:
        said.append("It is not known how much of the load reached Ceph.")
    elif key.client_absorbs and cephs is not None and cephs < (1 - _NOTICEABLE_SHARE) * clients:
        said.append(f"{cephs / clients:.0%} of the bytes reached Ceph.")
    return " ".join(said) or None


def first_write_share(trial: FindingInputs) -> float | None:
    """The share of the writes that had Ceph copy an object, if any did."""
    writes = sum(sample.total_ops for sample in trial.samples) * (1 - trial.point.key.read_share)
    return min(trial.served.copies / max(writes, 1), 1) if trial.served.copies else None


def _copied(trial: FindingInputs) -> str | None:
    key, copies, share = trial.point.key, trial.served.copies, first_write_share(trial)
    if not (share and trial.data.set_bytes):
        return None
    objects = trial.data.set_bytes * key.clients // key.object_size_bytes
    return f"Ceph copied {copies} of the {objects} objects, so {share:.1%} of the writes were the first to theirs."


def nothing_copied(trial: FindingInputs) -> str | None:
    written = trial.point.key.copies_on_write and trial.work.bytes_per_second > trial.read_bytes_per_second
    return "Clients wrote, and Ceph copied no object." if written and trial.served.copies == 0 else None


RULES: dict[Finding, Rule] = {Finding.CLIENT_CACHE: _client_cache, Finding.COPIED_ON_WRITE: _copied}
