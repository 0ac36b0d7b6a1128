# What does a second gateway give an object store? The load is warp's mix of gets, stats, puts and deletes, on objects
# that are mostly small.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmark
metadata:
  name: s3-service
spec:
  workloads:
    - name: service
      s3:
        operations: [mixed]
        mix: {get: 45, stat: 30, put: 15, delete: 10}
        objectSizeMix: {16Ki: 80, 1Mi: 20}
        buckets: [4]
        gateways: [1, 2]
        tls: true
      clients: [2]
    - name: backups
      s3:
        operations: [get]
        objectSizes: [12Mi]
        partSize: 5Mi
        rangeSizes: [1Mi]
      clients: [1]
      concurrency: [4]
    - name: index
      s3:
        operations: [stat, list, delete]
        objectSizes: [16Ki]
        keysPerListing: [100]
      clients: [1]
  compare:
    - {axis: gateways, reference: 1, metrics: [opsPerSecond]}
  expect:
    - name: quick-gets
      where: {workload: service, gateways: 2}
      part: get
      metric: latencyMicroseconds.p99
      atMost: 2s
