# What the chart has to allow for this study.
policy:
  privileged: true
  hostNetwork: true
  maxMemory: 1400Gi
