"""Takes its order from the variable ORDER, and prints its report as the last line."""

import os
import signal
import sys
import time

from cephbench.node.tuning import actions
from cephbench.protocol.node.tuning import TuningOrder, TuningReport

_WATCH_SECONDS = 1


def _carry_out(order: TuningOrder) -> TuningReport:
    if order.action in ("read", "restore"):
        return (actions.read if order.action == "read" else actions.restore)(order)
    held = actions.apply(order.settings)
    if order.action == "hold":
        # The report is as short as can be, since a later failure is quoted from the end of this log.
        print(TuningReport().model_dump_json(exclude_defaults=True), flush=True)
        while True:
            time.sleep(_WATCH_SECONDS)
            actions.check(held, "something else has changed it to")
    return TuningReport()


# As a container's first process, it would otherwise ignore the signal.
signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
try:
    print(_carry_out(TuningOrder.model_validate_json(os.environ["ORDER"])).model_dump_json())
except actions.TuningError as error:
    sys.exit(str(error))
