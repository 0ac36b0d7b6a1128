"""The engines, by name. A new one is a module here, and a model in api.engines."""

from cephbench.agent import cephfs, native, rados_bench, rbd, s3
from cephbench.agent.task import Engine

ENGINES: dict[str, Engine] = {"native": native, "radosBench": rados_bench, "rbd": rbd, "cephfs": cephfs, "s3": s3}
