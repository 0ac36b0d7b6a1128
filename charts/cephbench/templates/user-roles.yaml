# Not folded into the built-in `edit` role: running benchmarks is a right to hand out by itself.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cephbench-user
  labels: {{- include "cephbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [cephbench.io]
    resources: [cephbenchmarks, cephbenchmarkcampaigns]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cephbench-viewer
  labels: {{- include "cephbench.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [cephbench.io]
    resources: [cephbenchmarks, cephbenchmarkcampaigns]
    verbs: [get, list, watch]
