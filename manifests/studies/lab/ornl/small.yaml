# One or two OSDs in RAM, and FUSE for the kernel's client. The lab has no array.
# The two sweeps run BlueStore, which is built in half the time.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: ornl-servers}
spec:
  template:
    spec:
      cluster:
        objectStore: bluestore
        osds: {perNode: 1, nodeSelector: null, devices: null}
        network: null
      clients: {nodes: 1, nodeSelector: null}
      workloads:
        - name: objects
          rados: {operations: [write, seqRead], objectSizes: [4Mi]}
          concurrency: [4]
          dataSet: 64Mi
          warmup: 1s
          duration: 2s
          repetitions: 1
  matrix:
    cluster.osds.nodes: [1, 2]
  builds: 1
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: ornl-osds}
spec:
  template:
    spec:
      cluster:
        objectStore: bluestore
        osds: {nodeSelector: null, devices: null}
        network: null
      clients: {nodes: 1, nodeSelector: null}
      workloads:
        - name: objects
          rados: {operations: [write, seqRead], objectSizes: [4Mi]}
          concurrency: [4]
          dataSet: 64Mi
          warmup: 1s
          duration: 2s
          repetitions: 1
  matrix:
    cluster.osds.perNode: [1, 2]
  builds: 1
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: ornl-layers}
spec:
  cluster:
    osds: {nodes: 1, perNode: 1, nodeSelector: null, devices: null, memory: {size: 2Gi}}
    network: null
  clients: {nodes: 1, nodeSelector: null}
  baseline:
    disk: {scopes: [Cluster], duration: 1s}
    network: {duration: 1s}
  workloads:
    - <<: &brief {concurrency: [2], dataSet: 16Mi, warmup: 1s, duration: 2s, repetitions: 1}
      name: objects
      rados: {operations: [write, seqRead], objectSizes: [4Mi]}
    - <<: *brief
      name: busy
      rados: {operations: [seqRead], objectSizes: [4Mi]}
      profile: {daemon: osd, duration: 2s}
    - <<: *brief
      name: files
      cephfs: {profile: iorEasy, blockSizes: [4Ki, 4Mi], fileSize: 4Mi}
      clients: [2]
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: ornl-cephfs}
$patch: delete
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata: {name: ornl-tuning}
spec:
  template:
    spec:
      cluster:
        osds: {nodes: 1, perNode: 1, nodeSelector: null, devices: null}
        network: null
      clients: {nodes: 1, nodeSelector: null}
      workloads:
        - name: objects
          rados: {operations: [seqRead], objectSizes: [4Mi]}
          concurrency: [4]
          dataSet: 64Mi
          warmup: 1s
          duration: 3s
          repetitions: 1
  variants:
    - {name: default}
    - {name: ext4, patch: {cluster: {filestore: {fileSystem: ext4}}}}
    - {name: no-tcp-autotuning, patch: {cluster: {tuning: {sysctls: {net.ipv4.tcp_moderate_rcvbuf: "0"}}}}}
  builds: 1
---
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata: {name: ornl-array}
$patch: delete
