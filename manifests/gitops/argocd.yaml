# Argo CD runs what is in ./benchmarks. Install the operator first, and patch argocd-cm with argocd-health.yaml.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: benchmarks
  namespace: argocd
  annotations:
    # The API server then does the comparing, so the CRDs' defaults do not show as drift.
    argocd.argoproj.io/compare-options: ServerSideDiff=true
spec:
  project: default
  source:
    repoURL: https://git.example.org/storage/cephbench.git
    targetRevision: main
    path: benchmarks
  destination:
    server: https://kubernetes.default.svc
    namespace: default
  syncPolicy:
    automated:
      prune: true
    syncOptions:
      - ServerSideApply=true
