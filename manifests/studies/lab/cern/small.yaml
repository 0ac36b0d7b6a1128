# Six OSDs in RAM, FUSE for the kernel's client, and files of 4Mi. 2+1 stands beside 4+2 for the wider codes.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: cern-streams}
spec:
  cluster:
    osds: {nodes: 3, perNode: 2, nodeSelector: null, devices: null}
    daemons: null
    metadataPools: {deviceClass: null}
    network: null
    config: null
  pools:
    - {name: ec42, erasureCoded: {k: 4, m: 2, chunksPerHost: 2}, pgs: 8}
    - {name: ec21, erasureCoded: {k: 2, m: 1}, pgs: 16}
  clients: {nodes: 2, nodeSelector: null}
  timeouts: null
  workloads:
    - name: scaling
      cephfs: &writes {operations: [write], fileSize: 4Mi}
      pools: [ec42]
      <<: &streams {concurrency: [2], dataSet: 16Mi, warmup: 1s, duration: 2s, repetitions: 1}
      clients: [1, 2]
    - <<: *streams
      name: writes
      cephfs: {<<: *writes, objectSizes: [1Mi, 4Mi]}
      clients: [1]
    - <<: *streams
      name: reads
      cephfs: {<<: *writes, operations: [seqRead], blockSizes: [1Mi, 4Mi], objectSizes: [1Mi, 4Mi]}
      pools: [ec42]
      clients: [1]
    - <<: *streams
      name: sick-disk
      rados: {operations: [write], objectSizes: [1Mi]}
      pools: [ec21]
      clients: [1]
      concurrency: [8]
      duration: 3s
      faults:
        - {name: healthy}
        - {name: sick, slowOsd: {delay: 100ms}}
        - {name: stopped, osdDown: {count: 1}}
    - &writers
      <<: *streams
      name: writers
      cephfs: *writes
      pools: [ec21]
      clients: [1]
    - <<: *writers
      name: readers
      cephfs: {<<: *writes, operations: [seqRead]}
      alongside: writers
    - <<: *writers
      name: filling
      fillPercent: [0, 25]
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: cern-gateways}
spec:
  cluster:
    osds: {nodes: 3, nodeSelector: null, devices: null}
    daemons: null
    metadataPools: {deviceClass: null}
    network: null
    config: null
  pools:
    - {name: ec21, erasureCoded: {k: 2, m: 1}, pgs: 16}
  clients: {nodes: 1, nodeSelector: null}
  timeouts: null
  workloads:
    - <<: &brief {concurrency: [2], dataSet: 16Mi, warmup: 1s, duration: 2s, repetitions: 1}
      name: paths
      cephfs: {operations: [write, seqRead], fileSize: 4Mi, via: [mount, xrootd]}
    - <<: *brief
      name: throttled
      cephfs: {operations: [write], fileSize: 4Mi, streamBytesPerSecond: [6Mi, 8Mi], via: [xrootd]}
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: cern-tuning}
$patch: delete
