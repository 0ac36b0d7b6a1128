{{- define "cephbench.labels" -}}
app.kubernetes.io/name: cephbench
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{- define "cephbench.operatorAccount" -}}
- kind: ServiceAccount
  name: cephbench
  namespace: {{ .Release.Namespace }}
{{- end }}

{{- define "cephbench.settings" -}}
{{- $runtime := dict "namespace" .Release.Namespace "name" "cephbench" "clientImage" .Values.client.image "imagePullPolicy" .Values.imagePullPolicy "installsRook" .Values.rook.install }}
{{- dict "runtime" $runtime "images" .Values.images "policy" .Values.policy | toPrettyJson }}
{{- end }}
