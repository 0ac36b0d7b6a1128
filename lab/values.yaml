# The lab is disposable, so its policy is open to all that the tests and examples ask for.
policy:
  privileged: true
  hostNetwork: true
  rdma: true
  rdmaResources: [rdma/hca]
  tolerations: [node-role.kubernetes.io/control-plane]
  storageClasses: [cephbench-lab]
  maxFileSizePerNode: 24Gi
  cpuLatency: true
  # The nodes share this machine's kernel, so only sysctls that each network namespace has of its own.
  sysctls: [net.ipv4.tcp_moderate_rcvbuf, net.ipv4.tcp_rmem, net.ipv4.tcp_wmem]
  readAhead: true
  profiles: true
