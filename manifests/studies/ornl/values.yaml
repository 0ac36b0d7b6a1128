# What the chart has to allow for this study.
policy:
  privileged: true
  hostNetwork: true
  maxMemory: 192Gi
  sysctls: [net.ipv4.tcp_moderate_rcvbuf]
  readAhead: true
  profiles: true
