# What a sick disk, a lost OSD and a busy neighbour cost, and the most load that keeps p99 under 250 ms.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: hard-times
spec:
  cluster:
    osds: {nodes: 3}
  pools:
    - {name: r2, replicated: {size: 2}}
  clients: {nodes: 1}
  workloads:
    - name: faults
      rados: {operations: [write], objectSizes: [16Ki]}
      faults:
        - {name: healthy}
        - {name: sick, slowOsd: {delay: 50ms}}
        - {name: rebuilding, osdDown: {recover: true}, after: 1s}
      dataSet: 4Mi
      duration: 4s
      repetitions: 1
    - name: capacity
      rados: {operations: [randRead], objectSizes: [16Ki]}
      offeredOpsPerSecond: [100, 1000000]
      concurrency: [2]
      latencyTarget: {p99: 250ms}
      dataSet: 2Mi
      duration: 4s
      repetitions: 1
    - name: neighbour
      rados: {operations: [write], objectSizes: [1Mi]}
      concurrency: [2]
      dataSet: 8Mi
      duration: 4s
      repetitions: 1
    - name: crowded
      rados: {operations: [randRead], objectSizes: [16Ki]}
      alongside: neighbour
      dataSet: 2Mi
      duration: 4s
      repetitions: 1
  compare:
    - {axis: fault, reference: healthy}
