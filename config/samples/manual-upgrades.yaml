# GKE starts no upgrade but the mandatory ones. Raising the minimum in Git starts one.
apiVersion: rollseq.dev/v1alpha1
kind: RolloutSequence
metadata:
  name: manual-upgrades
spec:
  project: acme-rollouts
  displayName: Upgrades from Git only
  stages:
    - fleetProjects: [projects/acme-prod]
      soakDuration: 30s
  # Every cluster but the canaries. has() makes it true for a cluster without the label.
  ignoredClustersSelector:
    labelSelector: "!(has(resource.labels.canary) && resource.labels.canary == 'true')"
  autoUpgradeConfig:
    rolloutCreationScope:
      upgradeTypes: []
  minControlPlaneVersion: "1.35"
