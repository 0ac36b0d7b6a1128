"""Who gets the operator's figures. test_monitoring.py has a real Prometheus scrape them as the ServiceMonitor says."""

import asyncio
import json
from unittest import mock

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from cephbench.cli.output.live import LiveRates
from cephbench.controller.metrics.access import Access
from cephbench.kube.client import ApiError, Kube
from tests.support.control_plane import ADMIN_TOKEN, SYSTEM, fetch, free_port, write_kubeconfig
from tests.support.kubectl import eventually
from tests.support.monitor import page_of, scrape_job
from tests.support.specs import benchmark
from tests.support.stand_in import StandIn


def token_of(kubectl, name, *flags):
    kubectl("create", "serviceaccount", name)
    return kubectl("create", "token", name, *flags).strip()


def with_kube(kubeconfig, work, kind=Kube):
    async def connected():
        kube = await kind.connect(kubeconfig=str(kubeconfig))
        try:
            return await work(kube)
        finally:
            await kube.close()

    return asyncio.run(connected())


def test_only_a_token_with_the_right_reads_the_metrics(kubectl, operator):
    tenant = token_of(kubectl, "tenant")
    account = f"--serviceaccount={kubectl.namespace}:tenant"
    kubectl("create", "rolebinding", "tenant", "--clusterrole=cephbench-user", account)
    refused = {None: 401, "mistyped": 401, token_of(kubectl, "other", "--audience=vault"): 401, tenant: 403}
    with scrape_job(kubectl, operator.tls_address) as job:
        assert "cephbench_operator_info" in page_of(job)
    for url in (f"https://{operator.tls_address}", operator.url):
        for token, expected in refused.items():
            status, body = fetch(f"{url}/metrics", token)
            assert (status, b"cephbench_" in body) == (expected, False)
    assert [fetch(operator.url + probe) for probe in ("/healthz", "/readyz")] == [(200, b"ok")] * 2
    assert tenant not in operator.log.read_text()


def test_an_answer_is_kept_for_a_minute_and_no_longer(kubectl, operator):
    token, binding = token_of(kubectl, "prometheus"), f"{kubectl.namespace}-prometheus"
    group = f"--group=system:serviceaccounts:{kubectl.namespace}"
    kubectl("create", "clusterrolebinding", binding, "--clusterrole=cephbench-metrics-reader", group)

    def until_a_new_review_says(status):
        eventually(
            lambda: with_kube(operator.kubectl.kubeconfig, lambda kube: Access(kube).answer(token)) == status, status
        )

    async def answers(kube):
        clock = mock.Mock(return_value=0)
        access = Access(kube, clock)
        found = [await access.answer(token)]
        kubectl("delete", "clusterrolebinding", binding)
        await asyncio.to_thread(until_a_new_review_says, 403)
        for clock.return_value in (59, 61):
            found.append(await access.answer(token))
        return found

    until_a_new_review_says(200)
    assert with_kube(operator.kubectl.kubeconfig, answers) == [200, 200, 403]


def test_without_the_api_server_nobody_is_let_in(tmp_path):
    nowhere = write_kubeconfig(tmp_path / "config", f"https://127.0.0.1:{free_port()}", "operator")
    assert with_kube(nowhere, lambda kube: Access(kube).answer(ADMIN_TOKEN)) == 503


@pytest.mark.parametrize(("scheme", "status"), [("https", 200), ("http", 401)])
def test_a_token_from_another_pod_counts_only_over_tls(operator, scheme, status):
    async def page(_):
        return web.Response()

    async def answer(kube):
        request = make_mocked_request("GET", "/metrics", {"Authorization": f"Bearer {ADMIN_TOKEN}"})
        return await Access(kube).guarded(page)(request.clone(scheme=scheme, remote="10.244.1.7"))

    assert with_kube(operator.kubectl.kubeconfig, answer).status == status


def test_the_command_line_gets_the_live_rate_of_a_benchmark_that_it_can_read(kubectl, operator):
    class Proxying(Kube):
        """The API server proxies to no pod on loopback. Like its proxy, this sends no token."""

        async def find(self, *_, **__):
            metadata = {"name": "cephbench", "namespace": SYSTEM}
            return [
                {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"serviceAccountName": "cephbench"}}
            ]

        async def proxied(self, pod, port, page):
            status, body = await asyncio.to_thread(fetch, f"https://{operator.tls_address}/{page}")
            if status != 200:
                raise ApiError(status, body.decode())
            return body.decode()

    def rate(kubeconfig):
        return with_kube(kubeconfig, lambda kube: LiveRates(kube).read(kubectl.namespace, "live"), Proxying)

    uid = kubectl.apply(benchmark("live"))["metadata"]["uid"]
    conductor = StandIn(kubectl, "live")
    conductor.get_ready("20.2.4")
    with conductor.answering() as server:
        server.answer = json.dumps({"point": 0, "stage": "window", "opsPerSecond": 50, "bytesPerSecond": 200 * 2**20})
        assert eventually(lambda: rate(kubectl.kubeconfig), "the live rate") == "window 200 MiB/s, 50.0 op/s"
        key = kubectl.get("cb", "live")["status"]["progress"]["liveKey"]
        # The run's namespace has the UID in a label, for all who may list namespaces.
        assert fetch(f"https://{operator.tls_address}/live/{uid}")[0] == 404
    conductor.finish()
    assert "liveKey" not in kubectl.finished("live")["status"]["progress"]
    assert fetch(f"https://{operator.tls_address}/live/{key}")[0] == 404
