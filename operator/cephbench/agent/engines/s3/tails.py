"""Removes what a gateway keeps of an object beyond its head. Its own garbage collector would take hours."""

import itertools
import json
import re

from cephbench.agent.engines.connection import CephConnection
from cephbench.agent.engines.s3.http import Connection
from cephbench.agent.runtime.step import StepFailed

# In a manifest: what the names of one upload's tail objects share. That of a multipart upload follows the key.
_PREFIX, _UPLOAD = rb"\.[A-Za-z0-9_-]{31}_", rb"\.2~[A-Za-z0-9_-]{31}"


class Tails:
    def __init__(self, cluster: CephConnection, pool: str) -> None:
        self._pool = cluster.client.open(pool, "")
        self._markers: dict[str, str] = {}

    def close(self) -> None:
        self._pool.close()

    def marker(self, connection: Connection, bucket: str) -> str:
        """What the names of the bucket's RADOS objects begin with."""
        if bucket not in self._markers:
            stats = connection.call("GET", f"/admin/bucket?bucket={bucket}&format=json")
            self._markers[bucket] = json.loads(stats)["marker"]
        return self._markers[bucket]

    def drop(self, connection: Connection, bucket: str, key: str, parts: int) -> None:
        """For an object that is about to be replaced or deleted. `parts` is 0 if it was put whole."""
        marker = self.marker(connection, bucket)
        manifest = self._pool.attribute(f"{marker}_{key}", "user.rgw.manifest")
        if manifest is None:
            return
        if not (found := re.search(re.escape(key.encode()) + _UPLOAD if parts else _PREFIX, manifest)):
            raise StepFailed(f"the manifest of {key} names no tail, so its space cannot be given back")
        prefix = found[0].decode()
        if not parts:
            self._drop_stripes(f"{marker}__shadow_{prefix}")
        for part in range(1, parts + 1):
            self._drop_stripes(f"{marker}__shadow_{prefix}.{part}_")
            self._pool.remove(f"{marker}__multipart_{prefix}.{part}")

    def _drop_stripes(self, stem: str) -> None:
        for stripe in itertools.count(1):
            if not self._pool.remove(f"{stem}{stripe}"):
                return
