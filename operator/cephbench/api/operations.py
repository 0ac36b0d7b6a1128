"""The operations of each engine, and what they do. The meaning of a row's figures follows from this table."""

from dataclasses import dataclass
from typing import Literal

Operation = Literal[
    "write",
    "seqRead",
    "randRead",
    "seqWrite",
    "randWrite",
    "randMixed",
    "put",
    "get",
    "create",
    "stat",
    "readFile",
    "unlink",
    "readdir",
    "set",
    "list",
    "delete",
    "mixed",
]
EngineName = Literal["native", "radosBench", "rbd", "cephfs", "s3", "omap", "pvc"]


@dataclass(frozen=True)
class Effect:
    """What one operation does. Whatever reads needs its data written beforehand."""

    direction: Literal["read", "write", "mixed"]
    order: Literal["sequential", "random"]
    moves: Literal["data", "files", "nothing"]
    # What a report calls them.
    plural: str


_WHOLE_OBJECTS: dict[Operation, Effect] = {
    "write": Effect("write", "sequential", "data", "writes"),
    "seqRead": Effect("read", "sequential", "data", "sequential reads"),
    "randRead": Effect("read", "random", "data", "random reads"),
}
# A baseline's tests of the raw media are among these too.
BLOCK_OPERATIONS: dict[Operation, Effect] = {
    "seqWrite": Effect("write", "sequential", "data", "sequential writes"),
    "seqRead": Effect("read", "sequential", "data", "sequential reads"),
    "randWrite": Effect("write", "random", "data", "random writes"),
    "randRead": Effect("read", "random", "data", "random reads"),
    "randMixed": Effect("mixed", "random", "data", "mixed I/O"),
}
OPERATIONS: dict[EngineName, dict[Operation, Effect]] = {
    "native": {**_WHOLE_OBJECTS, "mixed": Effect("mixed", "random", "data", "mixed I/O")},
    "radosBench": _WHOLE_OBJECTS,
    "rbd": BLOCK_OPERATIONS,
    "pvc": BLOCK_OPERATIONS,
    "cephfs": {
        "write": Effect("write", "sequential", "files", "writes"),
        "seqRead": Effect("read", "sequential", "files", "sequential reads"),
        **{name: effect for name, effect in BLOCK_OPERATIONS.items() if effect.order == "random"},
        "create": Effect("write", "sequential", "nothing", "file creation"),
        "stat": Effect("read", "sequential", "nothing", "stat calls"),
        "readFile": Effect("read", "sequential", "nothing", "reads of small files"),
        "unlink": Effect("write", "sequential", "nothing", "file removal"),
        "readdir": Effect("read", "sequential", "nothing", "listings of 1,000 files"),
    },
    "s3": {
        "put": Effect("write", "sequential", "data", "PUTs"),
        "get": Effect("read", "sequential", "data", "GETs"),
        "stat": Effect("read", "sequential", "nothing", "HEADs"),
        "list": Effect("read", "random", "nothing", "listings"),
        "delete": Effect("write", "sequential", "nothing", "DELETEs"),
        "mixed": Effect("mixed", "sequential", "data", "mixed requests"),
    },
    "omap": {
        "set": Effect("write", "random", "data", "sets"),
        "get": Effect("read", "random", "data", "gets"),
        "list": Effect("read", "random", "data", "listings"),
    },
}
