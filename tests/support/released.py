"""What the first release stored for specs that are refused today: sizes such as 4M, compression, idle options."""

import gzip
import json

from tests.support.specs import ROOT

_FOLDER = ROOT / "tests/compatibility"
DECIMAL_BENCHMARK = _FOLDER / "decimal-sizes-v1.zip"
DECIMAL_CAMPAIGN = _FOLDER / "decimal-sizes-campaign-v1.zip"
_STORED = json.loads(gzip.decompress((_FOLDER / "decimal-sizes-v1.json.gz").read_bytes()))
# Its CRDs, and a run's state as a ConfigMap holds it.
DEFINITIONS, PACKED_STATE = _STORED["definitions"], _STORED["state"]
