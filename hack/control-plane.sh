#!/usr/bin/env bash
# Runs etcd and kube-apiserver on loopback until it is signalled. Tests and the demo both use it.
#
#   hack/control-plane.sh DIR [--remove]
#
# When the API server is ready, DIR/kubeconfig is an administrator's, and DIR/ready holds the URL.
# Run again with the same DIR, it comes back with the same data and address.
# With --remove, DIR is deleted on the way out.
set -euo pipefail

bin=$(cd "${ROLLSEQ_TOOLS:-$(dirname "$0")/../.tools}/bin" && pwd)
remove=${2:-}
umask 077
mkdir -p "${1:?usage: hack/control-plane.sh DIR [--remove]}"
cd "$1"
dir=$PWD

# shellcheck disable=SC2329 # called by the trap
stop() {
  local running
  mapfile -t running < <(jobs -pr)
  ((${#running[@]} == 0)) || kill -KILL "${running[@]}"
  wait
  rm -f "$dir/ready"
  [[ $remove != --remove ]] || rm -rf "$dir"
} 2>/dev/null
# A dying parent signals once for each of its threads, and a second signal must not cut the clean-up short.
trap 'trap "" HUP INT TERM; set +e; stop' EXIT
trap 'trap "" HUP INT TERM; exit 0' HUP INT TERM

fail() {
  echo "control-plane: $1" >&2
  tail -n 20 etcd.log apiserver.log >&2
  exit 1
}

# The kernel ends these with this script, even if it is killed.
tethered() { exec setpriv --pdeathsig KILL env -i "$@"; }

# Sockets in DIR need no port and are closed to other users. etcd wants them named like host:port.
start_etcd() {
  rm -f etcd:0 peer:0
  tethered ETCD_UNSUPPORTED_ARCH=arm64 "$bin/etcd" --data-dir etcd \
    --listen-client-urls unix://etcd:0 --advertise-client-urls unix://etcd:0 \
    --listen-peer-urls unix://peer:0 --initial-advertise-peer-urls unix://peer:0 \
    --initial-cluster default=unix://peer:0 >etcd.log 2>&1 &
}

# The serving key, which the API server makes itself, also signs service account tokens.
start_apiserver() {
  : >apiserver.log
  tethered "$bin/kube-apiserver" --etcd-servers unix://etcd:0 --cert-dir certs \
    --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port "$port" \
    --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/16 \
    --authorization-mode RBAC --token-auth-file tokens.csv \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file certs/apiserver.key \
    --service-account-signing-key-file certs/apiserver.key >>apiserver.log 2>&1 &
  apiserver=$!
}

# Below the kernel's ephemeral range, so that no outgoing connection takes it during a restart.
random_port() { echo $((20000 + RANDOM % 12000)); }

is_ready() {
  grep -q "Serving securely" apiserver.log &&
    curl --disable --silent --fail --max-time 5 --noproxy '*' --cacert certs/apiserver.crt \
      --output /dev/null "https://127.0.0.1:$port/readyz"
}

[[ -f token ]] || od -An -N24 -tx1 /dev/urandom | tr -d ' \n' >token
echo "$(<token),admin,admin,system:masters" >tokens.csv
if [[ -f port ]]; then port=$(<port); else port=$(random_port); fi

start_etcd
start_apiserver
until is_ready; do
  ((SECONDS < 180)) || fail "the API server was not ready within 3 minutes"
  if ! kill -0 "$apiserver" 2>/dev/null; then
    # Binding is the only race-free test of whether a port is free.
    grep -q "address already in use" apiserver.log || fail "the API server stopped"
    [[ -f port ]] || port=$(random_port)
    start_apiserver
  fi
  sleep 0.1
done
echo "$port" >port

cat >kubeconfig <<YAML
apiVersion: v1
kind: Config
current-context: rollseq
contexts:
  - {name: rollseq, context: {cluster: rollseq, user: admin, namespace: rollseq-system}}
clusters:
  - {name: rollseq, cluster: {server: "https://127.0.0.1:$port", certificate-authority: "$dir/certs/apiserver.crt"}}
users:
  - {name: admin, user: {token: "$(<token)"}}
YAML
echo "https://127.0.0.1:$port" >ready.part
mv ready.part ready

wait -n || true
fail "etcd or the API server stopped"
