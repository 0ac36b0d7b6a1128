# One OSD in RAM on each node, over TCP only. The lab has no RDMA and no NVMe.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: intel-messengers}
spec:
  template:
    spec:
      cluster:
        osds: {nodeSelector: null, devices: null}
        network: null
      clients: {nodeSelector: null, placement: Shared}
      workloads:
        - name: writes
          rbd: {operations: [randWrite], blockSizes: [4Ki]}
          concurrency: [1, 4, 32]
          dataSet: 32Mi
          warmup: 1s
          duration: 2s
          repetitions: 1
  variants:
    - {name: tcp}
  builds: 1
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: intel-profile}
spec:
  cluster:
    osds: {nodeSelector: null, devices: null, metadata: null}
    network: null
  clients: {nodes: 1, nodeSelector: null}
  workloads:
    - name: reads
      rbd: {operations: [randRead], blockSizes: [4Ki]}
      concurrency: [32]
      dataSet: 32Mi
      warmup: 1s
      duration: 3s
      repetitions: 1
      profile: {daemon: osd, duration: 3s}
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: intel-iwarp-profile}
$patch: delete
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: intel-nvme-of}
$patch: delete
