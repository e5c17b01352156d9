apiVersion: rollseq.dev/v1alpha1
kind: RolloutSequence
metadata:
  name: main
spec:
  project: acme-rollouts
  stages:
    - name: canary
      fleetProjects: [projects/acme-prod]
      clusterSelector: {labelSelector: "resource.labels.canary == 'true'"}
      soakDuration: 10s
      exitGate:
        approval: true
        checks:
          - name: errors
            provider: prod
            query: max(cluster_error_rate{label_canary="true"})
            max: 0.01
            interval: 3s
    - name: prod
      fleetProjects: [projects/acme-prod]
      soakDuration: 1s
  autoUpgradeConfig:
    rolloutCreationScope: {upgradeTypes: [CONTROL_PLANE_PATCH]}
