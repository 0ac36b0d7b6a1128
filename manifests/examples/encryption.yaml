# What does encryption at rest cost? The nodes need the kernel module dm_crypt, and the policy must allow privilege.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata:
  name: encryption
spec:
  template:
    spec:
      cluster:
        osds:
          nodes: 3
          # Both variants need block devices. For your own disks, write devices here, as real-disks.yaml does.
          file: {size: 4Gi}
      workloads:
        - name: objects
          rados: {operations: [write], objectSizes: [4Ki, 4Mi]}
          concurrency: [4]
          # For a disk's lasting rate, leave these out, and concurrency too.
          warmup: 2s
          duration: 10s
          repetitions: 1
  variants:
    - {name: plain, patch: {cluster: {osds: {encrypted: false}}}}
    - {name: encrypted, patch: {cluster: {osds: {encrypted: true}}}}
  reference: plain
  metrics: [bytesPerSecond, latencyMicroseconds.mean]
  maxBuilds: 4
