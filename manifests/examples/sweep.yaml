# Writes and reads on two copies and on 2+1 erasure coding, by object size, with three clients on three nodes.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: sweep
spec:
  cluster:
    osds: {nodes: 3}
  pools:
    - {name: r2, replicated: {size: 2}}
    - {name: ec21, erasureCoded: {k: 2, m: 1}}
  clients: {nodes: 3}
  workloads:
    - name: objects
      rados:
        operations: [write, seqRead]
        objectSizes: [4Ki, 4Mi]
      concurrency: [4]
      warmup: 1s
      duration: 5s
      repetitions: 2
