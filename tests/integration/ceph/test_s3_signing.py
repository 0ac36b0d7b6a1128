"""A real gateway accepts the signature of any request, however its query is written."""

import contextlib
from urllib.parse import quote
from xml.etree import ElementTree

import pytest

from cephbench.agent.engines.s3.http import Connection
from cephbench.protocol.s3 import Keys, S3Refusal
from tests.support.ceph_run import conduct
from tests.support.layers import layer_point, served_by


def texts(document, path):
    return [found.text for found in ElementTree.fromstring(document).iterfind(path)]


@pytest.mark.thorough
def test_queries_need_no_value_and_no_order_and_a_wrong_key_is_refused(ceph, tmp_path):
    point = layer_point("s3", "put", clients=1, duration="60s", dataSet="8Mi", offeredOpsPerSecond=[1])
    with served_by(ceph, point) as plan, conduct(tmp_path, ceph.conf, plan) as run:
        run.await_load()
        keys, name = Keys.beside(ceph.conf), "a b+c//é"
        with contextlib.closing(Connection(plan.s3_endpoint, keys)) as gateway:
            (bucket,) = texts(gateway.call("GET", "/"), ".//{*}Bucket/{*}Name")
            (upload,) = texts(gateway.call("POST", f"/{bucket}/{quote(name)}?uploads"), "{*}UploadId")
            listed = gateway.call("GET", f"/{bucket}?uploads&prefix=a%20b&max-uploads=5")
            assert texts(listed, "{*}Upload/{*}Key") == [name]
            gateway.call("DELETE", f"/{bucket}/{quote(name)}?uploadId={quote(upload)}")
        with pytest.raises(S3Refusal, match="HTTP 403 SignatureDoesNotMatch"):
            Connection(plan.s3_endpoint, Keys(keys.access, "wrong")).call("GET", "/")
