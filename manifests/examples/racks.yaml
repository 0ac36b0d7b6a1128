# What does it cost to keep each copy in another rack? The nodes need the label, with at least three values.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: racks
spec:
  cluster:
    osds: {nodes: All, rackLabel: topology.kubernetes.io/zone}
    daemons: {mon: {count: 3}}
  pools:
    - {name: by-host, replicated: {size: 3}}
    - {name: by-rack, replicated: {size: 3}, failureDomain: rack}
  workloads:
    - {name: small, rados: {operations: [write], objectSizes: [4Ki]}}
  compare: [{axis: pool, reference: by-host}]
