"""Ends a benchmark over which every pass fails, so that it holds no node and leaves no cluster running."""

import logging
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import replace
from datetime import UTC, datetime

from cephbench.api.base import Json
from cephbench.api.reference import Ref
from cephbench.controller.benchmark import observe
from cephbench.controller.benchmark.ledger import load_ledger
from cephbench.controller.decide.benchmark.decision import without_status
from cephbench.controller.decide.snapshot import Action, SaveLedger, SaveState, Snapshot, is_deleting
from cephbench.controller.decide.state import Ledger, RunState
from cephbench.controller.runtime import store
from cephbench.controller.runtime.failed_passes import described, say_failed
from cephbench.kube.client import ApiError, Kube
from cephbench.objects.namespace import owner_of
from cephbench.plan.run import Owner
from cephbench.plan.settings import Settings
from cephbench.results.outcome import Outcome
from cephbench.results.record_log import RecordLog

logger = logging.getLogger(__name__)
Act = Callable[[Action, store.StoredModel[Ledger], store.StoredModel[RunState]], Awaitable[None]]
_UNDONE = (
    "Its pods are removed, but its media, pools and kernel settings are not released: start an operator that can read"
    " it, or free them by hand and delete the benchmark"
)


class Rescue:
    def __init__(self, kube: Kube, settings: Settings, act: Act) -> None:
        self._kube = kube
        self._settings = settings
        self._act = act
        # Those for which the teardown fails as well.
        self._evicted: set[Owner] = set()

    async def advance(self, owner: Owner, benchmark: Json | None, error: Exception) -> float | None:
        ledger = store.ledger_slot(self._kube, self._settings.runtime)
        state = store.state_slot(self._kube, self._settings.runtime, owner)
        claims = await load_ledger(self._kube, self._settings.runtime, ledger)
        seen = Snapshot(owner, datetime.now(UTC), benchmark, self._settings, secrets.token_bytes(32), None, claims)
        message = f"the operator gave up after {described(error)}"
        if owner not in self._evicted:
            try:
                actions, again_in = await self._tear_down(replace(seen, state=await state.load(lax=True)), message)
            except ApiError:
                raise
            except Exception:
                logger.exception("%s cannot be torn down in order", owner)
                self._evicted.add(owner)
        if owner in self._evicted:
            actions, again_in = await self._evict(seen, f"{message}. {_UNDONE}")
        for action in actions:
            await self._act(action, ledger, state)
        return again_in

    async def _tear_down(self, seen: Snapshot, message: str) -> tuple[list[Action], float | None]:
        """By the usual steps, but without the spec, the status and the trials, any of which may be what fails."""
        if body := seen.benchmark:
            # The next pass may well succeed, once the run has been told to end.
            if not seen.state or seen.state.outcome:
                body = await say_failed(self._kube, body, message)
            metadata = body["metadata"] | {"deletionTimestamp": seen.now.isoformat()}
            seen = replace(seen, benchmark=body | {"metadata": metadata, "spec": {}, "status": {}})
        if seen.state:
            seen = await observe.with_run(self._kube, seen, seen.state, RecordLog([]))
        decision = without_status(seen, Outcome(reason="OperatorError", message=message))
        return decision.actions, decision.again_in

    async def _evict(self, seen: Snapshot, message: str) -> tuple[list[Action], float | None]:
        """The state and the claim on devices stay while the benchmark does, so that the teardown can be made up for."""
        owner = seen.owner
        if seen.benchmark:
            await say_failed(self._kube, seen.benchmark, message)
        namespace = await self._kube.get(Ref("v1", "Namespace", name=owner.run_namespace))
        if namespace and owner_of(namespace) == owner:
            if not is_deleting(namespace):
                await self._kube.delete(Ref.of(namespace))
                return [], 1
            if await self._kube.find(Ref("v1", "Pod", owner.run_namespace)):
                return [], 2
        if seen.deleted:
            self._evicted.discard(owner)
            return [SaveState(None)], 0
        claim = seen.ledger.of(owner)
        return [SaveLedger(seen.ledger.with_claim(claim.replace(holds=[])))] if claim and claim.holds else [], 60
