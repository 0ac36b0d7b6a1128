"""The line that is named when one of a campaign's builds is refused."""

import pytest

from cephbench.cli.errors import BadInput
from cephbench.cli.input.manifests import read_manifests

CAMPAIGN = """\
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: c}
spec:
  template:
    spec:
      workloads: [{name: w, rados: {}}]
  variants:
    - name: a
    - name: b
      patch:
        cluster:
          objectStore: neither
"""


def test_it_is_in_the_patch_of_the_variant(tmp_path):
    (path := tmp_path / "c.yaml").write_text(CAMPAIGN)
    with pytest.raises(BadInput, match=r"c\.yaml:13: in b, spec\.cluster\.objectStore"):
        read_manifests([str(path)])
