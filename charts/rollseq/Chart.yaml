apiVersion: v2
name: rollseq
description: A Kubernetes operator for GKE rollout sequences
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [gke, fleet, upgrades, rollout, gitops]
annotations:
  artifacthub.io/license: Apache-2.0
