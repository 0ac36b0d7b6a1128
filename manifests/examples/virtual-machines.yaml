# What virtual machines get from RBD: the most load that keeps p99 under 10 ms, and what a skew, the client's cache,
# a clone and a snapshot change. The last workload is a like mix on RADOS itself.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: virtual-machines
spec:
  cluster:
    osds: {nodes: 3}
  clients: {nodes: 1}
  # These loads are small and short. On real disks, leave out dataSet, duration and repetitions.
  workloads:
    - name: sizing
      rbd: {operations: [randMixed], blockSizeMix: {4Ki: 70, 64Ki: 30}}
      offeredOpsPerSecond: [100, 400, 1600]
      latencyTarget: {p99: 10ms}
      dataSet: 32Mi
      duration: 4s
      repetitions: 1
    - name: cache
      rbd: {operations: [randMixed], skews: ["zipf:1.2"], clientCaches: [none, writeback]}
      dataSet: 64Mi
      duration: 4s
      repetitions: 1
    - name: copies
      rbd:
        operations: [randWrite]
        imageFeatures: ["layering,exclusive-lock,object-map,fast-diff,deep-flatten"]
        imageStates: [plain, clone, snapshot]
      dataSet: 32Mi
      duration: 4s
      repetitions: 1
    - name: objects
      rados: {operations: [mixed], mix: {read: 70, write: 30}, objectSizes: [16Ki]}
      dataSet: 8Mi
      duration: 4s
      repetitions: 1
  expect:
    - {name: clones, where: {imageState: clone}, metric: latencyMicroseconds.p50, atMost: 500ms}
