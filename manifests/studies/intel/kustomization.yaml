apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [study.yaml]
labels:
  - pairs: {cephbench.io/study: intel}
