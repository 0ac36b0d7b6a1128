# What the chart has to allow for this study.
policy:
  privileged: true
  hostNetwork: true
  maxMemory: 80Gi
  profiles: true
  rdma: true
