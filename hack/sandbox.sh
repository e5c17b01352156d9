#!/usr/bin/env bash
# `make sandbox`: rollseq on loopback, until Ctrl-C. Arguments go to the operator.
set -euo pipefail
# shellcheck source=hack/stack.sh
source "$(dirname "$0")/stack.sh"

start_stack "$@"

# Credentials that lead to the emulator, so that the other terminal does not fall back on the user's own.
cat >"$stack/google.json" <<JSON
{"type": "authorized_user", "client_id": "sandbox", "client_secret": "sandbox", "refresh_token": "sandbox",
 "token_uri": "$ROLLSEQ_HUB_ENDPOINT/token"}
JSON

cat <<TEXT

The sandbox is up. In another terminal:

  export KUBECONFIG=$KUBECONFIG KUBECACHEDIR=$stack/.kube/cache
  export ROLLSEQ_HUB_ENDPOINT=$ROLLSEQ_HUB_ENDPOINT GOOGLE_APPLICATION_CREDENTIALS=$stack/google.json
  export PATH="$ROLLSEQ_BIN:$ROLLSEQ_TOOLS/bin:\$PATH"

  kubectl apply -f config/samples/dev-staging-prod.yaml
  kubectl patch rseq main --type merge -p '{"spec": {"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35"}}'
  kubectl get rseq
  curl -sd '{"advance": "1d"}' \$ROLLSEQ_HUB_ENDPOINT/emulator/clock   # skip a soak

Gates can use the provider "prod", a Prometheus at $prometheus_url: see hack/demo-gated.yaml.
Metrics are at http://$(address operator)/metrics. The operator's log follows. Ctrl-C removes everything.

TEXT
setpriv --pdeathsig TERM tail -n +1 -f "$stack/operator.log" &
wait
