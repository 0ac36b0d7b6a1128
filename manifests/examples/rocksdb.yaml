# Do larger write buffers in RocksDB, or fewer shards in an OSD, speed up small writes? Each pair gets clusters of its own.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata:
  name: rocksdb
spec:
  template:
    spec:
      workloads:
        - {name: small, rbd: {operations: [randWrite]}, dataSet: 32Mi, repetitions: 1}
  matrix:
    cluster.config.osd.bluestore_rocksdb_options_annex: [write_buffer_size=16M, write_buffer_size=32M]
    cluster.config.osd.osd_op_num_shards_ssd: [8, 2]
  metrics: [opsPerSecond, latencyMicroseconds.p99]
