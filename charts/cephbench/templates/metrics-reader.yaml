apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cephbench-metrics-reader
  labels: {{- include "cephbench.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- if .Values.metrics.serviceMonitor.enabled }}
---
# The ServiceMonitor's own account. Prometheus's would need a grant, and many refuse to read a token from a file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: cephbench-metrics-reader
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: cephbench-metrics-reader
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/service-account.name: cephbench-metrics-reader
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cephbench-metrics-reader
  labels: {{- include "cephbench.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cephbench-metrics-reader}
subjects:
  - kind: ServiceAccount
    name: cephbench-metrics-reader
    namespace: {{ .Release.Namespace }}
{{- end }}
