from functools import partial
from pathlib import Path

from cephbench.analysis.ceilings import ceiling
from cephbench.conductor import program
from cephbench.conductor.baseline.disks import measure_disks
from cephbench.conductor.baseline.links import measure_links
from cephbench.conductor.baseline.probing import Probing
from cephbench.conductor.errors import AttemptVoid, RunFailed
from cephbench.conductor.publishing import now
from cephbench.protocol.records import BaselineRecord
from cephbench.protocol.survey import Survey

_ENTRIES_IN_A_RECORD = 1000


async def _measure(survey: Survey, session: program.Session) -> bool:
    publish = session.publisher.publish
    probing = Probing(survey, await session.serve(survey.nodes), session.publisher)
    try:
        await probing.await_probes()
        devices = await measure_disks(probing, survey.disk) if survey.disk else []
        for start in range(0, len(devices), _ENTRIES_IN_A_RECORD):
            publish(BaselineRecord(at=now(), devices=devices[start : start + _ENTRIES_IN_A_RECORD]))
        links, glimpses = await measure_links(probing, survey.network) if survey.network else ([], [])
        for start in range(0, len(links), _ENTRIES_IN_A_RECORD):
            publish(BaselineRecord(at=now(), links=links[start : start + _ENTRIES_IN_A_RECORD]))
    except AttemptVoid as problem:
        raise RunFailed("BaselineFailed", f"while measuring {probing.subject}, {problem}") from None
    found = {index: ceiling(survey, index, devices, [*links, *glimpses]) for index in range(len(survey.points))}
    publish(BaselineRecord(at=now(), ceilings={index: each for index, each in found.items() if each}, last=True))
    return not survey.points


def main() -> None:
    parser = program.parser("cephbench.conductor.baseline", "Measure disks and links.")
    parser.add_argument("--survey", required=True, type=Path)
    arguments = parser.parse_args()
    program.check_serving(parser, arguments)
    survey = Survey.model_validate_json(program.read_orders(arguments.survey))
    program.run(program.publishing(arguments, partial(_measure, survey)))


if __name__ == "__main__":
    main()
