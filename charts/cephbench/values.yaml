operator:
  # By default, the image that was released with this chart. The annotations in Chart.yaml name it.
  image: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  nodeSelector: {}
  tolerations: []
client:
  # Conductors, agents and node Jobs run it. The default is again that of the release.
  image: ""
imagePullPolicy: IfNotPresent
# Logins to registries, as in [{name: my-registry}]: Secrets in the release's namespace. The operator, every pod of a
# run, and a Rook that this chart installs pull with them.
imagePullSecrets: []

# For the operator's pod and every pod of a run, Rook's daemons included. cephbench's and Rook's own labels win.
podLabels: {}
podAnnotations: {}
priorityClassName: ""
# For the namespace of each run.
namespaceLabels: {}
namespaceAnnotations: {}

# Ceph images, by the names that spec.cluster.image may use.
images:
  default: quay.io/ceph/ceph:v20.2.4
  squid: quay.io/ceph/ceph:v19.2.6
  reef: quay.io/ceph/ceph:v18.2.7
  filestore: quay.io/ceph/ceph:v16.2.15

# Each finished run is written to this S3 bucket, as docs/archive.md describes. With no bucket, etcd has the only copy.
archive:
  bucket: ""
  # A folder in the bucket, such as this cluster's name.
  prefix: ""
  # As in https://rgw.example.com. Leave it empty for AWS.
  endpoint: ""
  region: ""
  # A Secret in the release's namespace, with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  secret: ""
  # For workload identity in place of a Secret.
  serviceAccountAnnotations: {}
  # A ConfigMap in the release's namespace, whose key ca.crt holds the endpoint's private CA.
  caConfigMap: ""

metrics:
  # The series of all finished benchmarks and campaigns together. Those that finished first are left out of a scrape.
  maxFinishedSeries: 10000
  # Each of these needs something that this chart does not install; docs/metrics.md says what.
  serviceMonitor:
    enabled: false
    # Those that your Prometheus selects by, such as release: kube-prometheus-stack.
    labels: {}
    # Use 5s to follow short trials live.
    interval: 30s
  alerts:
    enabled: false
    labels: {}
    # How long past its longest trial a run may show no progress. Raise it for prefills that take longer.
    stuckAfterSeconds: 1800
  dashboards:
    enabled: false
    # Where Grafana's sidecar looks. By default the release's namespace.
    namespace: ""
    labels:
      grafana_dashboard: "1"
    annotations: {}

crds:
  # They are kept on uninstall, and with them every benchmark's results.
  install: true

rook:
  # Install Rook into this release; its values go under rook.rook-ceph. It is used only if policy.privileged is true.
  # For a Rook that is already in the cluster, see policy.sharedRook.
  install: false

# What a benchmark may ask for. Whoever may create one gets all that is opened here.
policy:
  # Only nodes with these labels run anything. null opens all nodes.
  nodeSelector:
    cephbench.io/benchmark: "true"
  # Exact Ceph images, beside those in `images`.
  images: []
  # The taint keys that pods may tolerate.
  tolerations: []
  # The storage classes that pvc workloads may load, and that osds.volumes may claim from.
  storageClasses: []
  # What one run may ask of those classes, all clients together.
  volumeLimits: {maxInFlight: 256, maxBytes: 1Ti, maxDuration: 1h}
  # The RAM of one run: RAM disks, daemons and clients, on all its nodes together.
  maxMemory: 24Gi
  # How much of a node's own disk, under /var/lib, osds.file may take.
  maxFileSizePerNode: 0
  # What the records of one run may take in etcd. Until its teardown, a run's namespace holds them a second time.
  maxRecordSizePerRun: 32Mi
  # What the logs around one run's failures, void trials and stalls may take in etcd, compressed. 0 keeps none.
  maxLogSizePerRun: 4Mi
  hostNetwork: false
  # The RDMA messenger, whose pods run as root and pin memory. It needs hostNetwork and privileged as well.
  rdma: false
  # The device plugins' resources that network.rdma.resource may name.
  rdmaResources: []
  # Privileged pods with the host's /dev and /var/lib. Rook, FileStore and every medium but plain tmpfs need them.
  privileged: false
  # Build on a Rook that this chart did not install, or that has CephClusters of other people. Each run then
  # interrupts its work on those twice. It has to be Rook 1.20.5 or a later 1.20.
  sharedRook: false
  # spec.cluster.tuning and workloads[].profile; each needs privileged too. docs/tuning.md says what they touch.
  cpuLatency: false
  # By exact name, as in net.ipv4.tcp_moderate_rcvbuf. A benchmark may give each any value.
  sysctls: []
  readAhead: false
  profiles: false
  # Clusters that provisioner `existing` may load, and from which namespaces:
  #   production: {namespaces: [storage-team], rook: {namespace: rook-ceph}}
  #   legacy: {namespaces: [storage-team], secret: {namespace: ceph-access, name: legacy}}
  # Each may set its limits for one run, which by default are these (docs/existing.md explains them):
  #   maxInFlight: 128, maxBytes: 1Ti, maxDuration: 1h, deviceClasses: [the class with the most capacity]
  # To open its CephFS too: fileSystem: {name: myfs, dataPool: myfs-replicated, folder: /benchmarks}
  existingClusters: {}
  # More Ceph options for spec.cluster.config, as names or shell patterns. Some run a program or open a path.
  extraCephOptions: []
  # A pattern here opens only the options that are known to be harmless. docs/options.md says which those are.
  cephOptions:
    - bdev_*
    - bluefs_*
    - bluestore_*
    - client_*
    - debug_*
    - filestore_*
    - fuse_*
    - journal_*
    - librados_thread_count
    - mds_*
    - mon_osd_down_out_interval
    - mon_rocksdb_options
    - ms_async_op_threads
    - ms_async_rdma_buffer_size
    - ms_async_rdma_dscp
    - ms_async_rdma_polling_us
    - ms_async_rdma_receive_*
    - ms_async_rdma_send_buffers
    - ms_async_rdma_sl
    - ms_async_rdma_support_srq
    - ms_client_mode
    - ms_cluster_mode
    - ms_crc_*
    - ms_dispatch_throttle_bytes
    - ms_osd_compress*
    - ms_service_mode
    - ms_tcp_*
    - objecter_*
    - osd_*
    - rados_replica_read_policy
    - rbd_*
    - rgw_*
    - rocksdb_*
    - throttler_perf_counter
