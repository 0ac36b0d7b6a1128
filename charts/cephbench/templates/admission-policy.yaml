# RBAC cannot confine a right to names that do not exist yet. This confines the operator's to its runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: cephbench-operator
  labels: {{- include "cephbench.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ["", rbac.authorization.k8s.io, csi.ceph.io]
        apiVersions: ["*"]
        operations: [CREATE, DELETE]
        resources: [namespaces, rolebindings, clusterrolebindings, cephconnections, clientprofiles]
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:cephbench'
  variables:
    - name: subject
      expression: "request.operation == 'DELETE' ? oldObject : object"
    - name: run
      expression: "request.kind.kind == 'RoleBinding' ? request.namespace : variables.subject.metadata.name"
  validations:
    - expression: variables.run.matches('^cephbench-.+-[0-9a-f]{10}$')
      message: the cephbench operator may touch only its run namespaces, and what is named after them
    - expression: request.kind.kind != 'ClusterRoleBinding' || variables.subject.roleRef.name == 'rook-ceph-osd'
      message: the cephbench operator may bind only rook-ceph-osd cluster-wide
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: cephbench-operator
  labels: {{- include "cephbench.labels" . | nindent 4 }}
spec:
  policyName: cephbench-operator
  validationActions: [Deny]
