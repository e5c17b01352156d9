#!/usr/bin/env bash
# `make demo`: an upgrade crosses three fleets, on a real API server and an emulated GKE Hub.
set -euo pipefail
# shellcheck source=hack/stack.sh
source "$(dirname "$0")/stack.sh"

act() {
  if [[ -t 1 ]]; then printf '\n\033[1m%s\033[0m\n' "$1"; else printf '\n%s\n' "$1"; fi
}

# Prints a command as one would type it, then runs it.
show() {
  local word line=$
  for word; do
    if [[ $word == *[\ \"]* ]]; then line+=" '$word'"; else line+=" $word"; fi
  done
  printf '\n%s\n' "$line"
  "$@"
}

holds() {
  kubectl wait rseq/main --for "condition=$1" --timeout "${2:-3m}" >/dev/null
}

# A line for each rollout of 1.35, with the state of each stage.
progress() {
  kubectl get rseq main -o go-template='
    {{- range .status.rollouts}}{{if eq (slice .version 0 4) "1.35"}}
      {{- printf "  %-14s" .type}}{{range .stages}}{{printf " %s: %-10s" .name .state}}{{end}}{{"\n"}}
    {{- end}}{{end}}'
}

# Skips a day at a time while the stages soak, printing each change of status, until the end.
follow() {
  local shown="" now deadline=$((SECONDS + 300))
  while :; do
    now=$(progress)
    [[ $now == "$shown" ]] || printf '\n%s\n' "$now"
    shown=$now
    if holds RolledOut 0s 2>/dev/null; then return; fi
    ((SECONDS < deadline)) || { echo "The rollouts did not finish." >&2 && exit 1; }
    [[ $now != *SOAKING* || $now == *RUNNING* ]] || emulator clock '{"advance": "1d"}'
    sleep 1.5
  done
}

act "Starting etcd, kube-apiserver, the GKE Hub emulator and the operator, all on loopback."
start_stack "$@"

act "1. A RolloutSequence says in which order fleets upgrade, and the lowest version they may run."
show cat config/samples/dev-staging-prod.yaml
show kubectl apply -f config/samples/dev-staging-prod.yaml
holds Ready
# A new sequence has no target yet, so even 1.34 is rolled out. Skip to the end of that.
emulator clock '{"advance": "30d"}'
holds RolledOut
show kubectl get rseq

act "2. Raising the minimums starts one rollout for control planes and one for nodes."
show kubectl patch rseq main --type merge -p '{"spec": {"minControlPlaneVersion": "1.35", "minNodeVersion": "1.35"}}'
holds Ready
show kubectl get rseq

act "3. The upgrade crosses the stages, and status follows. The emulator skips the days of soak."
follow
show kubectl wait rseq/main --for condition=RolledOut

act "4. Each write to Hub, and each step of a rollout, left an Event."
show kubectl get events --sort-by .eventTime -o custom-columns=REASON:.reason,MESSAGE:.message

act "Done. \`make sandbox\` starts the same and leaves it up."
