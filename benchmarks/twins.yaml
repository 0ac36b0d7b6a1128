# Two identical variants. Their builds are the noise that benchmarks/verdicts.py simulates with.
apiVersion: cephbench.io/v1alpha1
kind: CephBenchmarkCampaign
metadata:
  name: twins
spec:
  template:
    spec:
      cluster: {provisioner: direct}
      workloads:
        - {name: objects, rados: {objectSizes: [4Ki, 1Mi]}, warmup: 1s, duration: 5s, repetitions: 1}
  variants: [{name: a}, {name: b}]
  metrics: [bytesPerSecond, latencyMicroseconds.p99]
  builds: 4
