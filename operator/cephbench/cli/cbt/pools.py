"""Pool and erasure profiles."""

import math
import re
import unicodedata

from cephbench.api.base import Json
from cephbench.api.refusal import did_you_mean
from cephbench.cli.cbt.ceph_conf import CephConf
from cephbench.cli.cbt.keys import CbtSection, printable
from cephbench.cli.importing.fitting import width
from cephbench.cli.importing.output import as_name
from cephbench.plan.pools import MAX_PGS_PER_OSD


class Pools:
    """The profiles that loads have asked for."""

    def __init__(self, cluster: CbtSection, conf: CephConf) -> None:
        self._cluster = cluster
        size = conf.take("osd_pool_default_size", "mon") or ""
        self._default_size = int(size) if re.fullmatch("[1-9]", size) else None
        if size and not self._default_size:
            conf.note("osd_pool_default_size", "dropped: it is not a number of copies")
        self._used: dict[str, Json] = {}
        self.metadata_size: int | None = None

    @property
    def all(self) -> list[Json]:
        return list(self._used.values())

    def named_by(self, section: CbtSection, key: str) -> str:
        """The name of the pool for the profile that `key` names."""
        profile = section.text(key, "default")
        if profile not in self._used:
            name = as_name(profile)
            if any(pool["name"] == name for pool in self.all):
                name += f".{len(self._used) + 1}"
            self._used[profile] = {"name": name, **self._redundancy(self._profile(section, key))}
        return str(self._used[profile]["name"])

    def for_data(self, section: CbtSection) -> str:
        """With a data pool, the pool of pool_profile holds only metadata."""
        if not section.has("data_pool_profile"):
            return self.named_by(section, "pool_profile")
        self.hold_metadata(section, "pool_profile")
        return self.named_by(section, "data_pool_profile")

    def hold_metadata(self, section: CbtSection, key: str) -> None:
        size = self._redundancy(self._profile(section, key)).get("replicated", {}).get("size")
        self.metadata_size = self.metadata_size or size
        section.note(key, f"only a number of copies carries over, as metadataPools.size: {self.metadata_size or 3}")

    def _profile(self, section: CbtSection, key: str) -> CbtSection:
        profiles, name = self._cluster.section("pool_profiles"), section.text(key, "default")
        if name not in profiles.data and section.has(key):
            typed = unicodedata.normalize("NFKC", name[:80]).lower()
            if close := did_you_mean(typed, [printable(known) for known in profiles.data]):
                raise section.refuse(key, f"cluster.pool_profiles does not define it.{close}")
            section.note(key, "cluster.pool_profiles does not define it; guessed a default pool, as CBT does")
        return profiles.section(name)

    def _redundancy(self, profile: CbtSection) -> Json:
        replication = profile.text("replication", "").lower()
        if replication == "erasure":
            return {"erasureCoded": self._code(profile), "failureDomain": "osd"}
        if re.fullmatch(r"-?[0-9.]+", replication):
            return {"replicated": {"size": profile.count("replication", 3, most=10)}}
        if did_you_mean(replication[:80], ["erasure"]):
            raise profile.refuse("replication", "must be a number of copies, replicated or erasure")
        if not self._default_size:
            profile.note("replication", "it gives no number of copies; guessed Ceph's default, 3")
        return {"replicated": {"size": self._default_size or 3}}

    def _code(self, profile: CbtSection) -> Json:
        if not profile.has("erasure_profile"):
            profile.note("erasure_profile", "absent; guessed Ceph's default code, 2+2")
            return {"k": 2, "m": 2}
        codes, name = self._cluster.section("erasure_profiles"), profile.text("erasure_profile", "")
        if not codes.data:
            remedy = "To choose another, add cluster.erasure_profiles, with erasure_k and erasure_m"
            profile.note("erasure_profile", f"the plan defines no code; guessed Ceph's default, 2+2. {remedy}")
            return {"k": 2, "m": 2}
        if name not in codes.data:
            problem = "the plan does not define it: add it under cluster.erasure_profiles, with erasure_k and erasure_m"
            raise profile.refuse("erasure_profile", problem)
        code = codes.section(name)
        return {"k": code.count("erasure_k", 6, least=2, most=32), "m": code.count("erasure_m", 2, most=8)}

    def place(self, hosts: int, osds: int) -> None:
        """Settles failure domains and placement groups, which depend on the numbers of hosts and OSDs."""
        for name, pool in self._used.items():
            profile = self._cluster.section("pool_profiles").section(name)
            if "replicated" in pool and width(pool) > hosts:
                pool["failureDomain"] = "osd"
                profile.note("replication", f"{width(pool)} copies need more hosts; guessed the failure domain osd")
            asked = profile.count("pg_size", 1024)
            pgs = 1 << min(round(math.log2(asked)), 16)
            if profile.count("pgp_size", asked) != asked:
                profile.note("pgp_size", "dropped: pgp_num always equals pg_num")
            # Unlike CBT, a run has all its pools at once.
            if math.ceil(pgs * width(pool) / osds) * len(self._used) > MAX_PGS_PER_OSD:
                why = f"{asked} PGs would put over {MAX_PGS_PER_OSD} on each OSD"
                profile.note("pg_size", f"dropped: {why}, so the number follows from the OSDs")
                continue
            if pgs != asked:
                profile.note("pg_size", f"{asked} is not a power of two; guessed {pgs}")
            pool["pgs"] = pgs
