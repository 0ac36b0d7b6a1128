"""Each link alone, and the links of each kind at once."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from cephbench.analysis.baseline import with_peers
from cephbench.api.baseline import LinkResult, NetworkBaseline
from cephbench.conductor.baseline.probing import Probing, retried
from cephbench.protocol import probes
from cephbench.protocol.survey import Pair

# So many fill any link, and each takes a process at both ends.
_MOST_AT_ONE_NODE = 16


async def measure_links(probing: Probing, asked: NetworkBaseline) -> list[LinkResult]:
    results: list[LinkResult] = []
    for kind in dict.fromkeys(pair.kind for pair in probing.survey.pairs):
        pairs, alone = [pair for pair in probing.survey.pairs if pair.kind == kind], []
        for pair in pairs:
            probing.turn_to(f"the link from {pair.sender} to {pair.receiver}")
            (rate,) = await retried(partial(_load, probing, asked, [pair]))
            alone.append(_result([rate], scope="Pair", **dict(pair)))
        probing.turn_to(f"all {kind} links")
        together = _result(await retried(partial(_load, probing, asked, _at_once(pairs))), scope="All", kind=kind)
        results += [*with_peers(alone, lambda _: None, "SlowLink"), together]
    return results


def _at_once(pairs: Sequence[Pair]) -> list[Pair]:
    uses, chosen = Counter[tuple[str, bool]](), []
    for pair in pairs:
        ends = [(pair.sender, True), (pair.receiver, False)]
        uses.update(ends)
        if all(uses[end] <= _MOST_AT_ONE_NODE for end in ends):
            chosen.append(pair)
    return chosen


async def _load(probing: Probing, asked: NetworkBaseline, pairs: Sequence[Pair]) -> list[probes.Rate]:
    receivers = Counter(pair.receiver for pair in pairs)
    listen = {
        node: probes.Listen(servers=count, on_cluster_network=pairs[0].kind == "OsdToOsd")
        for node, count in receivers.items()
    }
    answers = await probing.fleet.ask(listen, probes.Listening)
    free = {node: iter(answer.servers) for node, answer in zip(receivers, answers, strict=True)}
    peers: defaultdict[str, list[probes.Peer]] = defaultdict(list)
    for pair in pairs:
        peers[pair.sender].append(next(free[pair.receiver]))
    at = await probing.common_start(peers)
    send = {
        node: probes.Send(to=to, streams=asked.streams, at=at, duration_seconds=asked.duration)
        for node, to in peers.items()
    }
    sent = await probing.fleet.ask(send, probes.Rates, busy_until=at + asked.duration)
    return [rate for answer in sent for rate in answer.rates]


def _result(rates: Sequence[probes.Rate], **what: object) -> LinkResult:
    repeats = [rate.retransmits for rate in rates if rate.retransmits is not None]
    figures = {
        "bytes_per_second": sum(rate.bytes_per_second for rate in rates),
        "retransmits": sum(repeats) if len(repeats) == len(rates) else None,
    }
    return LinkResult.model_validate(what | figures)
