apiVersion: v1
kind: ConfigMap
metadata:
  name: cephbench-settings
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
data:
  settings.json: | {{- include "cephbench.settings" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cephbench
  namespace: {{ .Release.Namespace }}
  labels: {{- include "cephbench.labels" . | nindent 4 }}
spec:
  # Runs go on without the operator, so a second one would buy nothing.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: cephbench
  template:
    metadata:
      labels: {{- merge (include "cephbench.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        cephbench.io/settings-checksum: {{ include "cephbench.settings" . | sha256sum }}
    spec:
      serviceAccountName: cephbench
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      securityContext:
        runAsNonRoot: true
        {{- /* OpenShift picks a user from the namespace's range, and refuses any other. */}}
        {{- if not (include "cephbench.onOpenshift" .) }}
        runAsUser: 65532
        runAsGroup: 65532
        {{- end }}
        seccompProfile:
          type: RuntimeDefault
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- with .Values.operator.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.operator.tolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ .Values.operator.image | default (index .Chart.Annotations "cephbench.io/operator-image") | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          args:
            - --settings
            - /etc/cephbench/settings.json
            - --listen
            - ":8080"
            - --listen-tls
            - ":8443"
            {{- with .Values.metrics.maxFinishedSeries }}
            - --max-finished-series={{ int . }}
            {{- end }}
          env:
            # Unless this is set, glibc raises it, and the buffers of connections then fragment the heap run by run.
            - name: MALLOC_MMAP_THRESHOLD_
              value: "131072"
          {{- $archive := .Values.archive | default dict }}
          {{- if $archive.bucket }}
            # Without keys of its own, the operator would otherwise take the rights of its node.
            - name: AWS_EC2_METADATA_DISABLED
              value: "true"
            {{- if $archive.secret }}
            # A missing Secret holds up the archive, and not the operator.
            {{- range list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ quote $archive.secret }}, key: {{ . }}, optional: true}
            {{- end }}
            {{- end }}
            {{- if $archive.caConfigMap }}
            - name: AWS_CA_BUNDLE
              value: /etc/cephbench-archive/ca.crt
            {{- end }}
          {{- end }}
          ports:
            - name: http
              containerPort: 8080
            - name: https
              containerPort: 8443
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          # A benchmark on the same node may starve it for a while.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{- toYaml .Values.operator.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: settings
              mountPath: /etc/cephbench
            {{- if $archive.caConfigMap }}
            - name: archive-ca
              mountPath: /etc/cephbench-archive
            {{- end }}
      volumes:
        - name: settings
          configMap:
            name: cephbench-settings
        {{- with $archive.caConfigMap }}
        - name: archive-ca
          configMap: {name: {{ quote . }}, optional: true}
        {{- end }}
