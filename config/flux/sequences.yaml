apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: rollout-sequences, namespace: flux-system}
spec:
  interval: 10m
  retryInterval: 1m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./rollouts
  targetNamespace: rollseq-system
  prune: true
  # Ready means that Hub has accepted the change. It does not wait for the rollout.
  wait: true
  timeout: 15m
