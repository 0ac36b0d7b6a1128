apiVersion: v2
name: rook
description: Brings in Rook's own chart, set up for cephbench
version: 0.1.0
dependencies:
  - name: rook-ceph
    version: v1.20.6
    repository: https://charts.rook.io/release
