"""The engines, by name. A new one is a module here, and a model in api.engines."""

from cephbench.agent.engines import rbd
from cephbench.agent.engines.base import Engine
from cephbench.agent.engines.cephfs import engine as cephfs
from cephbench.agent.engines.rados import native, rados_bench
from cephbench.agent.engines.s3 import engine as s3

ENGINES: dict[str, Engine] = {"native": native, "radosBench": rados_bench, "rbd": rbd, "cephfs": cephfs, "s3": s3}
