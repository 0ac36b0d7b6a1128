  # Appended to ../kind.yaml.
  # kubeadm picks etcd's flags by this tag, and Debian's etcd is a 3.5.
  - |
    kind: ClusterConfiguration
    etcd:
      local:
        imageTag: 3.5.16-0
  # The nodes have no systemd. The gate makes kubelet carry on when it may not raise a limit.
  - |
    kind: KubeletConfiguration
    cgroupDriver: cgroupfs
    cgroupRoot: /
    featureGates:
      KubeletInUserNamespace: true
networking:
  disableDefaultCNI: true
  podSubnet: 10.244.0.0/16
