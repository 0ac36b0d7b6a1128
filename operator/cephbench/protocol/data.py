"""The data that a client works on, and the load that it makes there."""

from cephbench.api.base import Model
from cephbench.api.results import Engine, Operation

# Beside ceph.conf: the access key and the secret key, a line each.
S3_KEYS_FILE = "s3-keys"


class DataSet(Model):
    """One client's objects, alone in their RADOS namespace."""

    pool: str
    namespace: str
    engine: Engine
    object_bytes: int
    objects: int


class ClientLoad(Model):
    data: DataSet
    operation: Operation
    concurrency: int
    verify: bool
    bypass_cache: bool
    seed: int
    block_bytes: int | None = None
    read_percent: int | None = None
    stream_bytes_per_second: int | None = None
