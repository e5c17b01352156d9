#!/usr/bin/env bash
# Prints config/operator/manifests.yaml: the chart with its default values, less what kustomize brings itself.
set -euo pipefail
cd "$(dirname "$0")/.."

only=()
for template in serviceaccount rbac user-roles admission-policy deployment disruption-budget; do
  only+=(--show-only "templates/$template.yaml")
done

echo "# Generated from charts/rollseq by \`make generate\`. Do not edit."
"${ROLLSEQ_TOOLS:-.tools}/bin/helm" template rollseq charts/rollseq --namespace rollseq-system \
  --kube-version 1.34.0 "${only[@]}" |
  sed -e '/^# Source:/d' -e '/^$/d' -e '/managed-by: Helm$/d' -e '/^      annotations:$/{N;/checksum\/config/d}'
