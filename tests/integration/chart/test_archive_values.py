import json
import subprocess

import pytest

from tests.integration.chart.test_monitoring_objects import rendered


def test_the_operator_gets_the_keys_and_the_authority_and_never_its_nodes_identity():
    values = ("bucket=results", "secret=keys", "caConfigMap=ca", "serviceAccountAnnotations.role=r")
    made = rendered(*(f"archive.{each}" for each in values))
    pod = made["Deployment", "cephbench"]["spec"]["template"]["spec"]
    env = {each["name"]: each.get("value") or each["valueFrom"] for each in pod["containers"][0]["env"]}
    (mount,) = (each for each in pod["containers"][0]["volumeMounts"] if each["name"] == "archive-ca")
    keys = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    assert env == {
        "MALLOC_MMAP_THRESHOLD_": "131072",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CA_BUNDLE": f"{mount['mountPath']}/ca.crt",
        **{key: {"secretKeyRef": {"name": "keys", "key": key, "optional": True}} for key in keys},
    }
    assert {"name": "archive-ca", "configMap": {"name": "ca", "optional": True}} in pod["volumes"]
    assert made["ServiceAccount", "cephbench"]["metadata"]["annotations"] == {"role": "r"}


def test_values_from_a_release_that_had_no_archive_still_render():
    settings = rendered("archive=null")["ConfigMap", "cephbench-settings"]["data"]["settings.json"]
    assert json.loads(settings)["archive"] == {}


@pytest.mark.parametrize("value", ["bucket=s3://results", "endpoint=rgw.example.com", "prefix=a/../b"])
def test_a_value_that_cannot_work_is_refused_by_its_name(value):
    with pytest.raises(subprocess.CalledProcessError) as refused:
        rendered(f"archive.{value}")
    assert value.partition("=")[0] in refused.value.stderr
