# Keys and values, which RGW's bucket indexes and CephFS's directories rest on: small entries set and looked up one
# at a time, and listed in pages of 1,000.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: omap
spec:
  cluster:
    osds: {nodes: 3}
  workloads:
    - name: index
      omap: {operations: [set, get, list], valueSizes: [256]}
      concurrency: [4]
      duration: 5s
      repetitions: 1
