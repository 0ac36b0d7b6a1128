apiVersion: v1
kind: ServiceAccount
metadata:
  name: cephbench
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
  {{- with (.Values.archive).serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
# Cluster-wide the operator reads no Secret and makes no pod. It gets those rights for each run namespace
# by binding cephbench-run there, and the admission policy keeps it from binding anything elsewhere.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: cephbench-operator
  labels: {{- include "cephbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [cephbench.io]
    resources: [cephbenchmarks]
    verbs: [get, list, watch, patch, create, delete]
  - apiGroups: [cephbench.io]
    resources: [cephbenchmarkcampaigns]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [cephbench.io]
    resources: [cephbenchmarks/status, cephbenchmarkcampaigns/status]
    verbs: [update]
  # Records and logs, beside each benchmark. They are read back by name, so the operator cannot list ConfigMaps.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, get]
  # Where a quota limits ConfigMaps, logs must leave room for records.
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, create, delete]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [rolebindings]
    verbs: [create]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [cephbench-run, cephbench-conductor]
    verbs: [bind]
  # Checking who asks for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Finding Rook.
  - apiGroups: [apps]
    resources: [deployments]
    resourceNames: [rook-ceph-operator]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    resourceNames: [rook-ceph-global]
    verbs: [get]
  # Learning which disks other CephClusters would take.
  - apiGroups: [ceph.rook.io]
    resources: [cephclusters]
    verbs: [list]
  {{- if and (include "cephbench.onOpenshift" .) (or .Values.policy.privileged .Values.policy.hostNetwork) }}
  # Letting a run's pods reach their nodes on OpenShift.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: ["system:openshift:scc:privileged"]
    verbs: [bind]
  {{- end }}
  {{- if .Values.policy.storageClasses }}
  # Removing a run's volumes where their class would keep them. An admission policy keeps it from all others.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, patch]
  # Timing the life of volumes.
  - apiGroups: [snapshot.storage.k8s.io]
    resources: [volumesnapshotclasses]
    verbs: [list]
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [cephbench-volume-life, cephbench-volume-reader]
    verbs: [bind]
  {{- end }}
  {{- if or .Values.policy.privileged .Values.policy.storageClasses }}
  # The admission policy says to which roles.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterrolebindings]
    verbs: [get, create, delete]
  {{- end }}
  {{- if .Values.policy.privileged }}
  # Running on Rook.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [cephbench-rook-daemons, rook-ceph-cluster-mgmt, rook-ceph-osd]
    verbs: [bind]
  - apiGroups: [csi.ceph.io]
    resources: [cephconnections, clientprofiles]
    verbs: [get, delete]
  # A run's own storage class, and its volumes. The admission policies keep it from all others.
  - apiGroups: [storage.k8s.io]
    resources: [csidrivers]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [get, create, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list, patch, delete]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: cephbench-operator
  labels: {{- include "cephbench.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cephbench-operator}
subjects: {{- include "cephbench.operatorAccount" . | nindent 2 }}
---
# The ledger, the plan of each run, and the exports that wait for the archive.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: cephbench-state
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, update, delete]
  {{- if .Values.imagePullSecrets }}
  # Each run gets a copy of these.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ include "cephbench.pullSecretNames" . }}
    verbs: [get]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: cephbench-state
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: cephbench-state}
subjects: {{- include "cephbench.operatorAccount" . | nindent 2 }}
{{- range $name, $cluster := .Values.policy.existingClusters }}
{{- $namespace := (default $cluster.rook $cluster.secret).namespace }}
{{- $role := printf "cephbench-existing-%s" (sha256sum $name | trunc 10) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "cephbench.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: {{ if $cluster.secret }}[{{ $cluster.secret.name | quote }}]{{ else }}[rook-ceph-mon, rook-ceph-config]{{ end }}
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "cephbench.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}}
subjects: {{- include "cephbench.operatorAccount" $ | nindent 2 }}
{{- with $cluster.s3 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}-s3
  namespace: {{ .secret.namespace | quote }}
  labels: {{- include "cephbench.labels" $ | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .secret.name | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}-s3
  namespace: {{ .secret.namespace | quote }}
  labels: {{- include "cephbench.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role }}-s3}
subjects: {{- include "cephbench.operatorAccount" $ | nindent 2 }}
{{- end }}
{{- end }}
