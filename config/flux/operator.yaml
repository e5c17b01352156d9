# Replace each value in capitals.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: rollseq, namespace: flux-system}
spec:
  interval: 1h
  url: URL_OF_THIS_REPOSITORY
  ref: {commit: COMMIT}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: rollseq, namespace: flux-system}
spec:
  interval: 1h
  releaseName: rollseq
  targetNamespace: rollseq-system
  install: {createNamespace: true}
  chart:
    spec:
      chart: charts/rollseq
      reconcileStrategy: Revision
      sourceRef: {kind: GitRepository, name: rollseq}
  values:
    image: {repository: YOUR_IMAGE}
