"""Two active metadata servers, under the loads of HPC codes."""

import pytest

from tests.support.lab import brief, succeeded

FEW = {"clients": [2], "concurrency": [2], "warmup": "1s", "duration": "3s", "verify": True}


@pytest.mark.thorough
def test_two_metadata_servers_count_what_the_clients_did(lab):
    workloads = [
        brief(name="names", cephfs={"profile": "mdtestEasy"}, **FEW),
        brief(name="shared", cephfs={"profile": "iorHard"}, **FEW | {"dataSet": "16Mi"}),
        brief(name="random", cephfs={"operations": ["randMixed"], "blockSizes": ["4Ki"]}, **FEW | {"dataSet": "16Mi"}),
    ]
    # The conductor starts no trial until both are active, and each has taken over its folder.
    ended = lab.run("hpc-files", cluster={"daemons": {"mds": {"count": 2}}}, workloads=workloads)
    succeeded(ended)
    rows = ended["status"]["results"]
    assert [row["operation"] for row in rows] == ["create", "stat", "unlink", "write", "seqRead", "randMixed"]
    for row in rows:
        assert (row["errors"], row["counterRatio"]) == (0, pytest.approx(1, abs=0.05)), row
