import json

from cephbench.objects import clients
from tests.support.specs import planned


def test_only_the_conductor_and_its_clean_up_hold_an_existing_clusters_key():
    policy = {"existingClusters": {"theirs": {"namespaces": ["default"]}}}
    plan = planned({"cluster": {"existing": {"name": "theirs"}}}, policy=policy)
    jobs = [
        job for job in (*clients.client_objects(plan, "address"), clients.cleanup_job(plan)) if job["kind"] == "Job"
    ]
    pods = {job["metadata"]["name"]: job["spec"]["template"]["spec"] for job in jobs}
    holds = {name: "keyring" in json.dumps(pod) for name, pod in pods.items()}
    assert holds == {"conductor": True, "cleanup": True, "clients-0": False}
    assert pods["clients-0"]["automountServiceAccountToken"] is False
