{{- if not (hasKey .Subcharts "rook-ceph") }}
{{- fail "rook.install needs Rook's chart: run `helm dependency update charts/cephbench/charts/rook` first" }}
{{- end }}
