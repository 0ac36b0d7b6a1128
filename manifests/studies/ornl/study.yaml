# ORNL and Inktank: four servers on the LUNs of one array. docs/studies/ornl.md says what the nodes need.
apiVersion: v1
kind: List
items:
  # O7: more and more servers. A comparison's `scaling` is 1 less the loss.
  - apiVersion: cephbench.io/v1alpha1
    kind: CephBenchmarkCampaign
    metadata: {name: ornl-servers}
    spec:
      template:
        spec: &objects-on-all
          cluster: &cluster
            provisioner: direct
            objectStore: filestore
            osds: &osds
              nodes: 4
              nodeSelector: {cephbench.io/study-role: storage}
              # The first 11 that each server lists.
              perNode: 11
              devices: {lun: {}}
            metadataPools: {size: 1}
            # Add publicCIDR if the nodes' own addresses are not on the IPoIB network.
            network: {hostNetwork: true}
          # The array's RAID 6 keeps the data safe, so Ceph keeps one copy.
          pools: &pools
            - {name: single, replicated: {size: 1}, failureDomain: osd}
          clients: &clients {nodes: 4, nodeSelector: {cephbench.io/study-role: client}}
          workloads:
            - &objects
              <<: &timing {warmup: 10s, duration: 1m, repetitions: 1}
              name: objects
              rados: {operations: [write, seqRead], objectSizes: [4Mi]}
              concurrency: [32]
      matrix:
        cluster.osds.nodes: [1, 2, 3, 4]

  # O6: one server, with more and more OSDs.
  - apiVersion: cephbench.io/v1alpha1
    kind: CephBenchmarkCampaign
    metadata: {name: ornl-osds}
    spec:
      template:
        spec:
          <<: *objects-on-all
          cluster:
            <<: *cluster
            osds: {<<: *osds, nodes: 1}
          workloads:
            - <<: *objects
              rados: {operations: [write, seqRead], objectSizes: [128Ki, 4Mi]}
              concurrency: [8, 32]
              # Four clients then read five times the server's RAM, which is FileStore's cache.
              dataSet: 64Gi
      matrix:
        cluster.osds.perNode: [1, 3, 5, 7, 9, 11]

  # O2, O3: every LUN that is listed, alone and with all others. It builds no cluster.
  - apiVersion: cephbench.io/v1alpha1
    kind: CephBenchmark
    metadata: {name: ornl-array}
    spec:
      cluster:
        osds:
          nodes: 4
          nodeSelector: {cephbench.io/study-role: storage}
          devices: {lun: {}}
      baseline:
        disk: {scopes: [Device, Cluster], duration: 30s}

  # O1, O8, O12, O13: from the bottom up, each layer as a share of the hardware.
  - apiVersion: cephbench.io/v1alpha1
    kind: CephBenchmark
    metadata: {name: ornl-layers}
    spec:
      cluster: *cluster
      pools: *pools
      clients: *clients
      baseline:
        disk: {scopes: [Node, Cluster], duration: 30s}
        network: {duration: 10s}
      workloads:
        - {<<: *objects, repetitions: 3}
        - <<: *objects
          name: busy
          rados: {operations: [seqRead], objectSizes: [4Mi]}
          profile: {daemon: osd, duration: 30s}
        # IOR with a file for each stream, at the study's two sizes of transfer.
        - &files
          <<: *timing
          name: files
          cephfs: &ior {profile: iorEasy, blockSizes: [4Ki, 4Mi], mounts: [kernel]}
          clients: [1, 2, 4]
          concurrency: [8]
        # No figure of the study answers to these three. They put its clients to the harder work of HPC codes.
        - {<<: *files, name: shared-file, cephfs: {profile: iorHard, mounts: [kernel]}, clients: [4]}
        - {<<: *files, name: empty-files, cephfs: {profile: mdtestEasy, mounts: [kernel]}, clients: [4]}
        - {<<: *files, name: small-files, cephfs: {profile: mdtestHard, mounts: [kernel]}, clients: [4]}

  # O4, O5, O10: one change at a time.
  - apiVersion: cephbench.io/v1alpha1
    kind: CephBenchmarkCampaign
    metadata: {name: ornl-tuning}
    spec:
      template:
        spec:
          <<: *objects-on-all
          workloads:
            # Long enough for stalls to show.
            - {<<: *objects, duration: 5m}
      variants:
        - {name: default}
        - {name: xfs-untuned, patch: {cluster: {filestore: {mountOptions: "strictatime,inode32"}}}}
        - {name: ext4, patch: {cluster: {filestore: {fileSystem: ext4}}}}
        - {name: btrfs, patch: {cluster: {filestore: {fileSystem: btrfs}}}}
        - {name: no-tcp-autotuning, patch: {cluster: {tuning: {sysctls: {net.ipv4.tcp_moderate_rcvbuf: "0"}}}}}
        - {name: more-threads, patch: {cluster: {config: {osd: {osd_op_num_threads_per_shard: 4, filestore_op_threads: 8}}}}}
        - {name: no-journal-aio, patch: {cluster: {config: {osd: {journal_aio: false}}}}}
        - {name: read-ahead, patch: {cluster: {tuning: {readAhead: 4Mi}}}}

  # O9, O11: CephFS on two releases, and without checksums on the wire.
  - apiVersion: cephbench.io/v1alpha1
    kind: CephBenchmarkCampaign
    metadata: {name: ornl-cephfs}
    spec:
      template:
        spec:
          # Ceph 20 has no FileStore.
          cluster: {<<: *cluster, objectStore: bluestore}
          pools: *pools
          clients: *clients
          workloads:
            - *objects
            - <<: *files
              # The kernel's client does not read ms_crc_data.
              cephfs: {<<: *ior, blockSizes: [4Mi], mounts: [fuse]}
              duration: 5m
      variants:
        - {name: ceph-20}
        - {name: ceph-16, patch: {cluster: {image: filestore}}}
        - {name: no-crc, patch: {cluster: {config: {global: {ms_crc_data: false}}}}}
      metrics: [bytesPerSecond, usage.client.cpuMicrosecondsPerOp]
