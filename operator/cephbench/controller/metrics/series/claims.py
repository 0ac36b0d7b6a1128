"""What the ledger says of each run. It outlives a benchmark that was deleted by force."""

from collections import Counter
from collections.abc import Iterator

from cephbench.controller.decide.snapshot import Snapshot
from cephbench.controller.decide.state import Claim
from cephbench.controller.decide.steps import release
from cephbench.controller.metrics.gauge import Gauge, GaugeSample
from cephbench.plan.run import Owner

UNWIPED = Gauge(
    "cephbench_claim_unwiped_devices",
    "For each run that holds a claim: devices whose wipe is overdue. It stays if the benchmark is deleted by force.",
)


class Claims:
    def __init__(self) -> None:
        self._unwiped: dict[Owner, int] = {}

    def note(self, seen: Snapshot) -> None:
        """Takes only the pass's own claim, since its copy of the others may be older than theirs."""
        if claim := seen.ledger.of(seen.owner):
            self._unwiped[seen.owner] = _unwiped(seen, claim)
        else:
            self._unwiped.pop(seen.owner, None)

    def samples(self) -> Iterator[GaugeSample]:
        by_name: Counter[tuple[str, str]] = Counter()
        for owner, devices in self._unwiped.items():
            by_name[owner.namespace, owner.name] += devices
        for (namespace, name), devices in by_name.items():
            yield UNWIPED.of(devices, {"namespace": namespace, "benchmark": name})


def _unwiped(seen: Snapshot, claim: Claim) -> int:
    state = seen.state
    if not state:
        return len(claim.devices)
    overdue = state.step in ("Stop", "Release") and state.is_overdue(seen.now)
    return sum(medium.is_attached for medium in release.media_left(state)) if overdue else 0
