# The lab is disposable, so its policy is open to all that the tests and examples ask for.
policy:
  privileged: true
  hostNetwork: true
  rdma: true
  rdmaResources: [rdma/hca]
  tolerations: [node-role.kubernetes.io/control-plane]
  storageClasses: [cephbench-lab]
  maxFileSizePerNode: 24Gi
