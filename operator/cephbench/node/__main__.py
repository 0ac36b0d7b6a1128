"""Takes its order from the variable ORDER, and prints its report as the last line."""

import os
import sys

from cephbench.node.actions import carry_out
from cephbench.protocol.node.media import MediaOrder

order = MediaOrder.model_validate_json(os.environ["ORDER"])
report = carry_out(order)
if order.links:
    # Nobody reads this one's report: failing is what keeps its pod from starting.
    sys.exit("; ".join(report.problems) or None)
print(report.model_dump_json())
