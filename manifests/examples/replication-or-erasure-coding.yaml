# Should virtual machines get three copies, or an erasure code? Three copies leave a third of the disks usable and
# survive the loss of two hosts. 2 + 1 leaves two thirds and survives one. With six hosts, write k: 4 and m: 2, which
# leaves as much and survives two. The pools share one cluster, so this needs no campaign.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: replication-or-erasure-coding
spec:
  cluster:
    osds:
      nodes: 3
      file: {size: 4Gi}
  clients: {nodes: 1}
  pools:
    - {name: copies, replicated: {size: 3}}
    - {name: coded, erasureCoded: {k: 2, m: 1, optimizations: true}}
  # These loads are small and short. On real disks, leave out dataSet, cache, concurrency and the three lengths.
  workloads:
    # Small overwrites are what an erasure code does worst.
    - name: database
      rbd: {operations: [randWrite], blockSizes: [4Ki]}
      concurrency: [8]
      dataSet: 128Mi
      warmup: 2s
      duration: 5s
      repetitions: 4
    - name: backup
      rbd: {operations: [seqWrite], blockSizes: [1Mi]}
      concurrency: [4]
      dataSet: 128Mi
      warmup: 2s
      duration: 5s
      repetitions: 4
    # How many operations a second does each pool take from guests before they notice?
    - name: guests
      rbd: {operations: [randMixed], blockSizeMix: {4Ki: 60, 16Ki: 25, 64Ki: 15}}
      offeredOpsPerSecond: [100, 300, 900]
      latencyTarget: {p99: 20ms}
      # So little data is read from caches.
      cache: Keep
      dataSet: 128Mi
      warmup: 2s
      duration: 5s
      repetitions: 4
  compare:
    - {axis: pool, reference: copies, metrics: [opsPerSecond, latencyMicroseconds.p99]}
