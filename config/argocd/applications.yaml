# Replace each value in capitals.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: rollseq, namespace: argocd}
spec:
  project: default
  source:
    repoURL: URL_OF_THIS_REPOSITORY
    targetRevision: COMMIT_OR_TAG
    path: charts/rollseq
    helm:
      valuesObject:
        image: {repository: YOUR_IMAGE}
  destination: {name: in-cluster, namespace: rollseq-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: rollout-sequences, namespace: argocd}
spec:
  project: default
  source:
    repoURL: URL_OF_YOUR_REPOSITORY
    targetRevision: main
    path: rollouts
  destination: {name: in-cluster, namespace: rollseq-system}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    # The first sync may come before the CRDs.
    retry: {limit: 10}
