# What the chart has to allow for this study.
policy:
  privileged: true
  hostNetwork: true
  maxMemory: 200Gi
  cpuLatency: true
  profiles: true
  rdma: true
