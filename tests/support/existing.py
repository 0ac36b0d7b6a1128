"""A kept cluster in the lab that plays an existing one."""

import base64
import contextlib
import json

from tests.support.lab import brief, policy

_QUESTIONS = (
    "osd pool ls",
    "osd crush rule ls",
    "osd erasure-code-profile ls",
    "auth ls",
    "config dump",
    "balancer status",
)
_POOLS = [{"name": "r2", "replicated": {"size": 2}}, {"name": "ec21", "erasureCoded": {"k": 2, "m": 1}}]


class ExistingCluster:
    def __init__(self, lab, host, **opened):
        """`host` is the ended benchmark that keeps the cluster, and `opened` is added to its policy."""
        self._lab, self._host = lab, host
        self.fsid = host["status"]["cluster"]["fsid"]
        # To the operator it becomes someone else's cluster, on nodes that no benchmark holds.
        lab.forget_claims()
        entry = {"namespaces": ["default"], **self._way_in(), **opened}
        lab.undo.enter_context(policy("existingClusters.production", entry))
        self._before = self._state()

    def run(self, name, workload):
        self._start(name, workload)
        return self._lab.finished(name)

    @contextlib.contextmanager
    def under_load(self, name):
        """Yields the namespace of a long benchmark, which is deleted at the end."""
        self._start(name, brief(duration="2m"))
        try:
            namespace = self._lab.until_phase(name, "Running")["status"]["runNamespace"]
            assert "client.cephbench-" in json.dumps(self._lab.ceph(self._host, "auth", "ls"))
            yield namespace
        finally:
            # It has to go before the host, without which it could not remove its pools.
            self._lab.kubectl("delete", "cb", name)

    def assert_as_before(self):
        assert self._state() == self._before

    def _start(self, name, workload):
        cluster = {"provisioner": "existing", "existing": {"name": "production"}}
        self._lab.start(name, cluster=cluster, pools=_POOLS, workloads=[workload])

    def _way_in(self):
        namespace = self._host["status"]["runNamespace"]
        if self._lab.provisioner == "rook":
            return {"rook": {"namespace": namespace}}
        data = self._lab.kubectl.get("-n", namespace, "secret", "ceph")["data"]
        values = (
            f"--from-literal={ours}={base64.b64decode(data[theirs]).decode()}"
            for ours, theirs in (("monHost", "mon-host"), ("key", "admin-key"))
        )
        self._lab.kubectl("-n", namespace, "create", "secret", "generic", "access", *values)
        return {"secret": {"namespace": namespace, "name": "access"}}

    def _state(self):
        dump = self._lab.ceph(self._host, "osd", "dump")
        answers = {question: self._lab.ceph(self._host, *question.split()) for question in _QUESTIONS}
        return answers | {key: dump[key] for key in ("flags", "pg_upmap_items", "full_ratio")}
