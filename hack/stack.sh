# shellcheck shell=bash
# Sourced by the demo and the sandbox: runs a control plane, the emulator, Prometheus and the operator on
# loopback, and takes them down when the script ends.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
ROLLSEQ_TOOLS=$(cd "${ROLLSEQ_TOOLS:-.tools}" && pwd)
ROLLSEQ_BIN=$(cd "${ROLLSEQ_BIN:-${CARGO_TARGET_DIR:-target}/debug}" && pwd)
stack=$(mktemp -d -t rollseq-XXXXXX)

# Nothing of the user's is read or written: no kubeconfig, no cache, no Google credentials, no proxy.
for name in $(compgen -e); do
  case ${name^^} in
    ROLLSEQ_TOOLS | ROLLSEQ_BIN) ;;
    ROLLSEQ_* | GOOGLE_* | GCE_* | CLOUDSDK_* | KUBE* | HELM_* | XDG_* | *_PROXY) unset "$name" ;;
  esac
done
export ROLLSEQ_TOOLS HOME=$stack KUBECONFIG=$stack/cluster/kubeconfig PATH=$ROLLSEQ_BIN:$ROLLSEQ_TOOLS/bin:$PATH

stop_stack() {
  local status=$? running
  set +e
  trap '' INT TERM HUP
  if ((status > 0 && status < 128)); then tail -n 20 "$stack"/*.log >&2; fi
  mapfile -t running < <(jobs -pr)
  ((${#running[@]} == 0)) || kill "${running[@]}" 2>/dev/null
  wait
  rm -rf "$stack"
}
trap stop_stack EXIT
trap 'trap "" INT TERM HUP; exit 130' INT TERM HUP

# background NAME COMMAND...: logs to $stack/NAME.log. The kernel ends it if this script is killed.
background() {
  : >"$stack/$1.log"
  setpriv --pdeathsig TERM "${@:2}" >>"$stack/$1.log" 2>&1 &
}

# await WHAT COMMAND...: retries for up to three minutes, or until the last background job ends.
await() {
  local deadline=$((SECONDS + 180))
  until "${@:2}" >/dev/null 2>&1; do
    if ((SECONDS > deadline)) || ! kill -0 $! 2>/dev/null; then
      echo "Gave up waiting for $1." >&2
      exit 1
    fi
    sleep 0.1
  done
}

# address NAME: where a background job said that it listens.
address() {
  grep listening "$stack/$1.log" | grep -o -m 1 '127\.0\.0\.1:[0-9]*'
}

# emulator COMMAND JSON: calls the control API (docs/emulator.md).
emulator() {
  curl --silent --show-error --fail --output /dev/null --data "$2" "$ROLLSEQ_HUB_ENDPOINT/emulator/$1"
}

# Prometheus cannot report a port that the kernel chose, so this tries random ones.
start_prometheus() {
  local port
  echo "scrape_configs: [{job_name: clusters, scrape_interval: 1s, static_configs: [{targets: ['$(address emulator)']}]}]" \
    >"$stack/prometheus.yaml"
  until [[ ${port:-} ]] && grep -q "Server is ready" "$stack/prometheus.log"; do
    port=$((20000 + RANDOM % 12000))
    background prometheus prometheus --config.file "$stack/prometheus.yaml" \
      --storage.tsdb.path "$stack/prometheus" --web.listen-address "127.0.0.1:$port"
    await Prometheus grep -q -e "Server is ready" -e "already in use" "$stack/prometheus.log"
  done
  prometheus_url=http://127.0.0.1:$port
  echo "metricProviders: [{name: prod, url: '$prometheus_url'}]" >"$stack/config.yaml"
}

# start_stack [OPERATOR FLAG...]
start_stack() {
  background control-plane hack/control-plane.sh "$stack/cluster" --remove
  await "the API server" test -f "$stack/cluster/ready"

  background emulator rollseq-emulator --listen 127.0.0.1:0
  await "the emulator" address emulator
  ROLLSEQ_HUB_ENDPOINT=http://$(address emulator)
  export ROLLSEQ_HUB_ENDPOINT
  start_prometheus

  # There is no kubelet, so the Deployment has no pods. The operator runs here, as its service account.
  helm install rollseq charts/rollseq --namespace rollseq-system --create-namespace --set replicas=0 >/dev/null
  await "the CRDs" kubectl get rolloutsequences,rolloutactions
  sed "s/token: \"[^\"]*\"/token: \"$(kubectl create token rollseq --duration 8760h)\"/" "$KUBECONFIG" >"$stack/operator.kubeconfig"

  KUBECONFIG=$stack/operator.kubeconfig ROLLSEQ_CONFIG=$stack/config.yaml GCE_METADATA_HOST=$(address emulator) \
    background operator rollseq-operator --listen 127.0.0.1:0 --poll 1s --resync 5s --settle 30s "$@"
  await "the operator" address operator
}
