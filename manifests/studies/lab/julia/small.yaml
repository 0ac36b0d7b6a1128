# Two OSDs in RAM. The lab has no LVM, no RDMA, and no processors of its own to keep awake.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: julia-load}
spec:
  cluster:
    osds: {nodes: 1, nodeSelector: null, devices: null, perDevice: 2}
    network: null
  pools:
    - {name: copies, replicated: {size: 2}, failureDomain: osd, pgs: 16}
  clients: {nodes: 1, nodeSelector: null}
  baseline:
    disk:
      scopes: [Node]
      duration: 1s
      tests:
        - {operation: seqRead, blockSize: 64Ki, concurrency: 16}
    network: {duration: 1s}
  workloads:
    - &scaling
      name: scaling
      rados: {operations: [seqRead], objectSizes: [4Mi]}
      clients: [1, 2, 3]
      concurrency: [2]
      dataSet: 32Mi
      warmup: 1s
      duration: 2s
      repetitions: 1
    - {<<: *scaling, name: busy, clients: [3], profile: {daemon: osd, duration: 2s}}
    - name: sustained
      rados: {operations: [write], objectSizes: [4Mi]}
      clients: [1]
      concurrency: [2]
      dataSet: 128Mi
      warmup: 1s
      duration: 6s
      repetitions: 1
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: julia-stores}
spec:
  template:
    spec:
      cluster:
        osds: {nodes: 1, nodeSelector: null, devices: null, perDevice: 2}
        network: null
      pools:
        - {name: copies, replicated: {size: 2}, failureDomain: osd, pgs: 16}
      clients: {nodeSelector: null}
      workloads:
        - name: sizes
          rados: {operations: [write, seqRead], objectSizes: [64Ki, 4Mi]}
          clients: [1]
          concurrency: [2]
          dataSet: 32Mi
          warmup: 500ms
          duration: 3s
          repetitions: 1
  builds: 1
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: julia-c-states}
$patch: delete
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: julia-layouts}
$patch: delete
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: julia-rdma}
$patch: delete
