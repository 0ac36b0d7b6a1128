# The smallest benchmark. All else defaults to three small OSDs in RAM and one pool with three copies.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: first
spec:
  workloads:
    - name: objects
      rados:
        operations: [write, seqRead]
        objectSizes: [4Mi]
