# What the chart has to allow for this study.
policy:
  privileged: true
  hostNetwork: true
  maxMemory: 1400Gi
  extraCephOptions: [mds_recall_max_caps]
