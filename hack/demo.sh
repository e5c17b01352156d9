#!/usr/bin/env bash
# `make demo`: an upgrade crosses three fleets, and a gate stops a bad version,
# on a real API server and an emulated GKE Hub.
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

# field JSONPATH: from the status of the sequence.
field() {
  kubectl get rseq main -o "jsonpath={.status$1}"
}

# becomes JSONPATH VALUE
becomes() {
  kubectl wait rseq/main --for "jsonpath={.status$1}=$2" --timeout 3m >/dev/null
}

# watch_while COMMAND...: shows `status --watch` until the command ends.
watch_while() {
  printf '\n$ kubectl rollseq status --watch\n'
  setpriv --pdeathsig TERM kubectl rollseq status --watch &
  local watcher=$!
  "$@"
  sleep 1
  kill "$watcher"
  wait "$watcher" || true
}

# Skips from one soak's end to the next, until the rollouts are over.
skip_soaks() {
  local states deadline=$((SECONDS + 300))
  until holds RolledOut 0s 2>/dev/null; do
    ((SECONDS < deadline)) || { echo "The rollouts did not finish." >&2 && exit 1; }
    states=$(field '.rollouts[*].stages[*].state')
    [[ $states != *SOAKING* || $states == *RUNNING* ]] || emulator clock '{"advance": "1d"}'
    sleep 1.5
  done
}

held_for() {
  becomes '.conditions[?(@.type=="Held")].reason' "$1"
}

act "Starting etcd, kube-apiserver, the GKE Hub emulator, Prometheus and the operator, all on loopback."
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
watch_while skip_soaks
show kubectl wait rseq/main --for condition=RolledOut

act "4. Hub promotes by the clock alone. A gate makes the canary's exit depend on metrics and approval."
show cat hack/demo-gated.yaml
show kubectl apply -f hack/demo-gated.yaml
holds Ready

bad=1.35.7-gke.1000 good=1.35.8-gke.1000
act "5. GKE releases $bad and rolls it out by itself. The canary burns, and the rollout stops before prod."
emulator verdict "{\"version\": \"$bad\", \"bad\": true}"
emulator publish "{\"version\": \"$bad\"}"
held_for CheckFailed
show kubectl rollseq status

act "6. A person blocks the version, which cancels its rollout."
show kubectl patch rseq main --type merge -p "{\"spec\": {\"blockedVersions\": [\"$bad\"]}}"
holds Ready

act "7. $good mends the canary. Its check passes, a person approves, and it reaches prod."
emulator publish "{\"version\": \"$good\"}"
held_for AwaitingApproval
show kubectl rollseq status
show kubectl rollseq approve --reason "canary looks good" --yes
becomes .lastQualifiedVersions.controlPlane "$good"
show kubectl rollseq status

act "8. Each write to Hub, and each step of a rollout, left an Event. These are the last."
kubectl get events --sort-by .eventTime --no-headers -o custom-columns=REASON:.reason,MESSAGE:.message | tail -n 20

act "Done. \`make sandbox\` starts the same and leaves it up."
