"""S3 as services use it, on gateways in pods. The cluster is kept, and its gateway plays an existing one."""

import base64

import pytest

from cephbench.objects import s3_gateways
from cephbench.protocol.names import Names
from tests.support.existing import ExistingCluster
from tests.support.lab import brief, succeeded

MIX = {"operations": ["mixed"], "objectSizeMix": {"16Ki": 75, "1Mi": 25}}
POOLS = [{"name": "r2", "replicated": {"size": 2}}]


@pytest.mark.thorough
def test_a_mix_goes_to_chosen_gateways_and_to_an_existing_one(lab):
    own = MIX | {"gateways": [1, 2], "tls": lab.provisioner == "direct"}
    load = brief(s3=own, dataSet="16Mi", verify=True)
    host = lab.run("s3-host", pools=POOLS, workloads=[load], keepCluster={"when": "Always"})
    rows = succeeded(host)["results"]
    assert [(row["gateways"], row["errors"], len(row["byOperation"])) for row in rows] == [(1, 0, 4), (2, 0, 4)]

    namespace = host["status"]["runNamespace"]
    keys = lab.kubectl.get("-n", namespace, "secret", s3_gateways.SECRET)["data"]
    named = (("AccessKey", s3_gateways.ACCESS_KEY), ("SecretKey", s3_gateways.SECRET_KEY))
    values = (f"--from-literal={name}={base64.b64decode(keys[key]).decode()}" for name, key in named)
    lab.kubectl("-n", namespace, "create", "secret", "generic", "user", *values)
    data_pool = Names(host["metadata"]["uid"].replace("-", "")[:10]).pool(0)
    gateway = {
        "endpoint": f"http://{s3_gateways.SERVICE}.{namespace}.svc:{s3_gateways.PORT}",
        "secret": {"namespace": namespace, "name": "user"},
        "dataPool": data_pool,
    }
    existing = ExistingCluster(lab, host, s3=gateway)
    guest = existing.run("s3-guest", brief(s3=MIX, dataSet="16Mi", cache="Keep", pools=["r2"]))
    (row,) = succeeded(guest)["results"]
    assert (row["errors"], len(row["byOperation"])) == (0, 4)
    existing.assert_as_before()
