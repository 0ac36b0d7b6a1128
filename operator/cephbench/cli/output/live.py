"""The rate of the trial that is under way, from the operator, which tells it to whoever can read the benchmark."""

from prometheus_client.parser import text_string_to_metric_families

from cephbench.api import API_VERSION
from cephbench.api.reference import Ref
from cephbench.api.spec.benchmark import KIND
from cephbench.cli.output.progress import rates
from cephbench.controller.metrics.live import OPERATIONS, THROUGHPUT
from cephbench.kube.client import ApiError, Kube

_OPERATOR = "app.kubernetes.io/name=cephbench"
_PORT = 8443


def rates_in(page: str, namespace: str, benchmark: str) -> str | None:
    samples = {
        sample.name: sample
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.labels.get("namespace") == namespace and sample.labels.get("benchmark") == benchmark
    }
    if not (ops := samples.get(OPERATIONS.name)):
        return None
    moved = samples.get(THROUGHPUT.name)
    return rates(ops.labels.get("stage", ""), ops.value, moved.value if moved else None)


class LiveRates:
    """A reader of the rates. If it may not reach the operator's pod it gives none, and does not ask again."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._pods: list[Ref] | None = None

    async def read(self, namespace: str, benchmark: str) -> str | None:
        try:
            if self._pods is None:
                found = await self._kube.find(Ref("v1", "Pod"), labels=_OPERATOR, fields="status.phase=Running")
                self._pods = [Ref.of(pod) for pod in found if pod["spec"].get("serviceAccountName") == "cephbench"]
            resource = await self._kube.get(Ref(API_VERSION, KIND, namespace, benchmark)) if self._pods else None
            if not (key := (resource or {}).get("status", {}).get("progress", {}).get("liveKey")):
                return None
            return rates_in(await self._kube.proxied(self._pods[0], _PORT, f"live/{key}"), namespace, benchmark)
        except (ApiError, ValueError) as error:
            # The operator learns a key a moment after status has it.
            if not (isinstance(error, ApiError) and error.status == 404):
                self._pods = []
            return None
