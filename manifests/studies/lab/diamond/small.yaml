# One node with 2Gi of tmpfs, cut two ways. A file on the node's own disk stands in for NVMe.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: diamond-ram}
spec:
  template:
    spec:
      cluster:
        osds: {nodes: 1, nodeSelector: null}
        daemons: null
        network: null
      pools:
        - {name: single, replicated: {size: 1}, pgs: 16}
      clients: {nodeSelector: null}
      baseline:
        disk: {duration: 1s}
      workloads:
        - name: objects
          s3: {operations: [put, get], objectSizes: [1000000]}
          concurrency: [4]
          dataSet: 64M
          warmup: 1s
          duration: 2s
          repetitions: 1
  variants:
    - name: 2g
      patch: {cluster: {osds: {perNode: 1, memory: {size: 2Gi}}}}
    - name: 1g
      patch: {cluster: {osds: {perNode: 2, memory: {size: 1Gi}}}}
  matrix: null
  builds: 1
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: diamond-nvme}
spec:
  template:
    spec:
      cluster:
        osds: {nodes: 1, nodeSelector: null}
        daemons: null
        network: null
      pools:
        - {name: single, replicated: {size: 1}, pgs: 16}
      clients: {nodeSelector: null}
      workloads:
        - name: objects
          s3: {operations: [put, get], objectSizes: [1000000]}
          concurrency: [4]
          dataSet: 64M
          # The file is too small for a set that no cache could hold.
          cache: Keep
          warmup: 1s
          duration: 2s
          repetitions: 1
  variants:
    - name: file
      patch:
        cluster:
          osds: {file: {size: 2Gi}}
        baseline:
          network: {duration: 1s}
    - name: ram
      patch:
        cluster:
          osds: {memory: {size: 2Gi}}
  builds: 1
