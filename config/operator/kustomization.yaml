# Everything but the namespace and the CRDs, so that `kubectl delete -k config/operator` removes no RolloutSequence.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - manifests.yaml
configMapGenerator:
  - name: rollseq
    namespace: rollseq-system
    files: [config.yaml]
