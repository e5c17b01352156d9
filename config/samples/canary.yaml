# A fleet's canary clusters first, then the rest of it. GKE starts patch upgrades only.
apiVersion: rollseq.dev/v1alpha1
kind: RolloutSequence
metadata:
  name: canary
spec:
  project: acme-rollouts
  displayName: Canary, then the rest
  labels:
    team: platform
  stages:
    - name: canary
      fleetProjects: [projects/acme-prod]
      clusterSelector:
        labelSelector: resource.labels.canary == 'true'
      soakDuration: 2h
    - name: rest
      fleetProjects: [projects/acme-prod]
      soakDuration: 1d
  autoUpgradeConfig:
    rolloutCreationScope:
      upgradeTypes: [CONTROL_PLANE_PATCH, NODE_PATCH]
