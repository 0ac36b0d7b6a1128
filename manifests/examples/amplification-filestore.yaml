# How many bytes reach the devices for each byte that a client writes. Both stores run on the one release.
# Needs policy.privileged and policy.maxFileSizePerNode.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: amplification-filestore
spec:
  cluster:
    objectStore: filestore
    image: filestore
    osds:
      file: {size: 5Gi}
  pools:
    - {name: r2, replicated: {size: 2}}
    - {name: ec21, erasureCoded: {k: 2, m: 1}}
  workloads:
    - name: large
      rados: {operations: [write], objectSizes: [4Mi]}
      concurrency: [2]
      warmup: 1s
      duration: 4s
      repetitions: 2
