apiVersion: v1
kind: Service
metadata:
  name: cephbench-metrics
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
spec:
  selector:
    app.kubernetes.io/name: cephbench
  ports:
    - name: metrics
      port: 8443
      targetPort: https
{{- $labels := include "cephbench.labels" . | fromYaml }}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: cephbench
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge dict $labels .labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: cephbench
  endpoints:
    - port: metrics
      interval: {{ .interval }}
      scheme: https
      # The operator signs its own certificate at each start.
      tlsConfig:
        insecureSkipVerify: true
      authorization:
        credentials: {name: cephbench-metrics-reader, key: token}
      # Or a benchmark's namespace would be replaced by the operator's.
      honorLabels: true
{{- end }}
{{- end }}
{{- with .Values.metrics.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: cephbench
  namespace: {{ $.Release.Namespace }}
  labels: {{- merge dict $labels .labels | toYaml | nindent 4 }}
{{- /* The file stays one that Prometheus reads as it is. */}}
spec: {{- $.Files.Get "files/alerts.yaml" | replace "> 1800" (printf "> %d" (int .stuckAfterSeconds)) | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.metrics.dashboards }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: cephbench-dashboards
  namespace: {{ default $.Release.Namespace .namespace | quote }}
  labels: {{- merge dict $labels .labels | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
data: {{- ($.Files.Glob "files/dashboards/*.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
