# The disks and links, then what RADOS, RBD, CephFS and S3 each make of them on one erasure-coded pool.
# Raw media and FUSE mounts need policy.privileged in the chart.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: every-layer
spec:
  cluster:
    osds: {nodes: 3}
  pools:
    - {name: ec21, erasureCoded: {k: 2, m: 1}}
  clients: {nodes: 2}
  baseline:
    disk: {scopes: [Device, Cluster], duration: 2s}
    network: {duration: 1s}
  workloads:
    - name: objects
      rados: {operations: [write, seqRead], objectSizes: [1Mi]}
      concurrency: [4]
      dataSet: 32Mi
      warmup: 1s
      duration: 5s
      repetitions: 1
    - name: block
      rbd: {operations: [seqWrite, randMixed], blockSizes: [64Ki]}
      concurrency: [4]
      dataSet: 32Mi
      warmup: 1s
      duration: 5s
      repetitions: 1
    - name: files
      cephfs: {operations: [write, seqRead], fileSize: 2Mi}
      concurrency: [4]
      dataSet: 32Mi
      warmup: 1s
      duration: 5s
      repetitions: 1
    - name: buckets
      s3: {operations: [put, get], objectSizes: [1Mi], buckets: 2}
      concurrency: [4]
      dataSet: 32Mi
      warmup: 1s
      duration: 5s
      repetitions: 1
