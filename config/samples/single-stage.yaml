# One fleet in one stage. GKE starts every kind of upgrade, and leaves labelled clusters alone.
apiVersion: rollseq.dev/v1alpha1
kind: RolloutSequence
metadata:
  name: single-stage
spec:
  project: acme-rollouts
  displayName: One stage
  stages:
    - fleetProjects: [projects/acme-dev]
      soakDuration: 1h
  ignoredClustersSelector:
    labelSelector: resource.labels.ignored == 'true'
  autoUpgradeConfig:
    rolloutCreationScope:
      upgradeTypes: [CONTROL_PLANE_MINOR, CONTROL_PLANE_PATCH, NODE_MINOR, NODE_PATCH]
