"""Reads the ledger. Every pass needs it, so one that cannot be read is rebuilt from the runs that exist."""

import contextlib
import json
import logging

from cephbench.api.reference import Ref
from cephbench.controller.decide.benchmark.admission import claim_of
from cephbench.controller.decide.state import Claim, Ledger
from cephbench.controller.runtime import store
from cephbench.kube.client import Kube
from cephbench.objects.builders import OWNER_LABEL
from cephbench.objects.namespace import owner_of
from cephbench.plan.settings import Runtime

logger = logging.getLogger(__name__)


async def load_ledger(kube: Kube, runtime: Runtime, slot: store.StoredModel[Ledger]) -> Ledger:
    try:
        return await slot.load() or Ledger()
    except store.Unreadable as error:
        logger.warning("%s. It is rebuilt from the runs that exist", error)
        ledger = Ledger(claims=_readable_claims(error.text))
    for namespace in await kube.find(Ref("v1", "Namespace"), labels=OWNER_LABEL):
        if (owner := owner_of(namespace)) and not ledger.of(owner):
            with contextlib.suppress(store.Unreadable):
                if state := await store.state_slot(kube, runtime, owner).load(lax=True):
                    ledger = ledger.with_claim(claim_of(state))
    await slot.save(ledger)
    return ledger


def _readable_claims(text: bytes) -> list[Claim]:
    claims = []
    with contextlib.suppress(ValueError, LookupError, TypeError):
        for entry in json.loads(text)["claims"]:
            with contextlib.suppress(ValueError):
                claims.append(Claim.model_validate(entry))
    return claims
