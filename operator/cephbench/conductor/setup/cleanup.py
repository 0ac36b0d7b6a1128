"""Removes what one run made in a cluster, and nothing else. It can be run any number of times."""

import errno
import logging

from cephbench.api.base import Json
from cephbench.api.refusal import listing
from cephbench.conductor.ceph import client_key, pools
from cephbench.conductor.ceph.commands import Ceph
from cephbench.conductor.drivers.registry import DRIVERS
from cephbench.conductor.runtime.errors import RunFailed
from cephbench.conductor.runtime.waiting import Wait, gather_or_cancel
from cephbench.librados.binding import RadosError
from cephbench.protocol.names import APPLICATION, RUN_KEY, Names

log = logging.getLogger(__name__)


async def _inventory(ceph: Ceph, names: Names) -> tuple[list[Json], dict[int, str], list[str]]:
    """The pools, rules and profiles that have this run's names."""
    dump, rules = await gather_or_cancel([ceph.mon("osd dump"), ceph.mon("osd crush rule dump")])
    return (
        [pool for pool in dump["pools"] if names.includes(pool["pool_name"])],
        {rule["rule_id"]: rule["rule_name"] for rule in rules if names.includes(rule["rule_name"])},
        [profile for profile in dump["erasure_code_profiles"] if names.includes(profile)],
    )


async def named_for_run(ceph: Ceph, names: Names) -> list[str]:
    found_pools, rules, profiles = await _inventory(ceph, names)
    return [*(pool["pool_name"] for pool in found_pools), *rules.values(), *profiles]


def _made_by_run(pool: Json, names: Names, rules: dict[int, str]) -> bool:
    applications = pool["application_metadata"]
    if applications.get(APPLICATION) == {RUN_KEY: names.run_id}:
        return True
    # A conductor may have died between creating and tagging it.
    return applications in ({}, {APPLICATION: {}}) and pool["crush_rule"] in rules


async def clean_up(ceph: Ceph, names: Names, wait: Wait) -> None:
    """Returns only after a reading that shows nothing of the run."""

    async def pending_reason() -> str | None:
        # The user is removed first, so that it goes even if a pool cannot.
        await client_key.remove(ceph, names)
        named, rules, profiles = await _inventory(ceph, names)
        made = [pool for pool in named if _made_by_run(pool, names, rules)]
        if not (made or rules or profiles):
            for pool in named:
                log.warning("Pool %s was not made by this run, and stays", pool["pool_name"])
            return None
        try:
            for driver in DRIVERS.values():
                await driver.clean_up(ceph, made)
            for pool in made:
                if "nodelete" in pool["flags_names"].split(","):
                    await ceph.mon("osd pool set", pool=pool["pool_name"], var="nodelete", val="false")
                await pools.delete(ceph, pool["pool_name"])
            # Ceph refuses to remove a rule or a profile that any pool still uses.
            for rule in rules.values():
                await ceph.mon("osd crush rule rm", name=rule)
            for profile in profiles:
                await ceph.mon("osd erasure-code-profile rm", name=profile)
        except RadosError as error:
            if error.errno in (errno.EPERM, errno.EACCES, errno.EBUSY):
                remaining = listing(await named_for_run(ceph, names), most=20)
                raise RunFailed("PoolRejected", f"Ceph refused {error}. Still there: {remaining}") from None
            raise
        return f"{listing([*(pool['pool_name'] for pool in made), *rules.values(), *profiles])} to go"

    await wait.until("this run's pools, rules and profiles to go", pending_reason)
