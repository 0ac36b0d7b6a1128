# Flux installs the operator, then runs what is in ./benchmarks. Point url at a repository that holds both.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: cephbench
  namespace: flux-system
spec:
  url: https://git.example.org/storage/cephbench.git
  ref:
    branch: main
  interval: 1m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: cephbench
  namespace: flux-system
spec:
  chart:
    spec:
      chart: ./charts/cephbench
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: cephbench}
  releaseName: cephbench
  targetNamespace: cephbench-system
  install:
    createNamespace: true
  interval: 1h
  values:
    operator: {image: registry.example.org/cephbench/operator:0.2.0}
    client: {image: registry.example.org/cephbench/client:0.2.0}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: benchmarks
  namespace: flux-system
spec:
  sourceRef: {kind: GitRepository, name: cephbench}
  path: ./benchmarks
  targetNamespace: default
  interval: 10m
  # The first attempts fail until the release has made the CRDs.
  retryInterval: 1m
  prune: true
  # Ready once every run has succeeded, and failed as soon as one has not. The timeout must cover them all.
  wait: true
  timeout: 12h
  # true would answer an edited CephBenchmark by deleting it, results and all.
  force: false
