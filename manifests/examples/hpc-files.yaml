# CephFS as HPC codes use it: the access patterns of IOR and mdtest, random blocks and listings, on two metadata
# servers. The clients mount CephFS, so the policy must allow privileged pods.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: hpc-files
spec:
  cluster:
    osds: {nodes: 3}
    daemons:
      mds: {count: 2}
  workloads:
    - <<: &brief {clients: [2], concurrency: [2], duration: 3s, repetitions: 1}
      name: ior-easy
      # The profile's files of 1Gi would not fit into these OSDs.
      cephfs: {profile: iorEasy, fileSize: 16Mi}
      dataSet: 64Mi
    - {<<: *brief, name: ior-hard, cephfs: {profile: iorHard}, dataSet: 64Mi}
    - {<<: *brief, name: mdtest-easy, cephfs: {profile: mdtestEasy}}
    - {<<: *brief, name: mdtest-hard, cephfs: {profile: mdtestHard}}
    - {<<: *brief, name: random, cephfs: {operations: [randRead, randWrite], blockSizes: [4Ki]}, dataSet: 64Mi}
    - {<<: *brief, name: listings, cephfs: {operations: [readdir]}}
  expect:
    - {name: stats-in-a-shared-folder, where: {operation: stat, shared: folder}, metric: opsPerSecond, atLeast: 50}
