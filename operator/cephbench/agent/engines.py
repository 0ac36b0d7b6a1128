"""The engines, by name. A new one is a module here, and a model in api.engines."""

from cephbench.agent import native, rados_bench
from cephbench.agent.task import Engine

ENGINES: dict[str, Engine] = {"native": native, "radosBench": rados_bench}
