# Three fleets in order. Raise the minimums to start an upgrade.
apiVersion: rollseq.dev/v1alpha1
kind: RolloutSequence
metadata:
  name: main
spec:
  project: acme-rollouts
  displayName: Dev, staging, prod
  stages:
    - name: dev
      fleetProjects: [projects/acme-dev]
      soakDuration: 1d
    - name: staging
      fleetProjects: [projects/acme-staging]
      soakDuration: 3d
    - name: prod
      fleetProjects: [projects/acme-prod]
      soakDuration: 1h
  minControlPlaneVersion: "1.34"
  minNodeVersion: "1.34"
