"""The access patterns of IOR and mdtest, with the sizes that IO500 gives them. A field that is stated wins."""

from typing import Literal

from cephbench.api.base import Json

FileProfile = Literal["iorEasy", "iorHard", "mdtestEasy", "mdtestHard"]
FILE_PROFILES: dict[str, Json] = {
    # ior -F -C -e -t 2m
    "iorEasy": {"cephfs": {"operations": ["write", "seqRead"], "blockSizes": ["2Mi"], "fileSize": "1Gi"}},
    # ior -C -e -t 47008 -b 47008 -s N
    "iorHard": {"cephfs": {"operations": ["write", "seqRead"], "blockSizes": [47008], "shared": True}},
    # mdtest -F -u -N 1
    "mdtestEasy": {"cephfs": {"operations": ["create", "stat", "unlink"]}},
    # mdtest -F -N 1 -w 3901 -e 3901
    "mdtestHard": {
        "cephfs": {
            "operations": ["create", "stat", "readFile", "unlink"],
            "smallFileSizes": [3901],
            "shared": True,
            "fsync": False,
        },
        # mdtest reads what it has just written.
        "cache": "Keep",
    },
}
