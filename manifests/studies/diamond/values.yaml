# What the chart has to allow for this study.
policy:
  privileged: true
  hostNetwork: true
  # 180 GB of RAM disks and 90 OSDs.
  maxMemory: 264Gi
