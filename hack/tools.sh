#!/usr/bin/env bash
# Installs pinned tools into ${ROLLSEQ_TOOLS:-.tools}, with their programs in its bin/.
# Does nothing for a group that is already there, and may run twice at once.
set -euo pipefail

MICROMAMBA_RELEASE=2.9.0-0
DISCOVERY_PACKAGE=google-api-python-client==2.204.1

# group -> conda-forge packages
declare -A packages=(
  [control-plane]="kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16"
  [helm]="kubernetes-helm=4.2.0"
  [kustomize]="kustomize=5.8.1"
  [prometheus]="prometheus=2.34.0"
  [lua]="lua=5.1.5"
  [linters]="shellcheck=0.11.0 actionlint=1.7.12"
  [gcloud]="google-cloud-sdk=588.0.0"
  [discovery]="python=3.12 pip"
)
# group -> programs linked into bin/
declare -A programs=(
  [control-plane]="kube-apiserver kubectl etcd"
  [helm]="helm"
  [kustomize]="kustomize"
  [prometheus]="prometheus"
  [lua]="lua"
  [linters]="shellcheck actionlint"
)

tools=${ROLLSEQ_TOOLS:-$(dirname "$0")/../.tools}

usage() {
  echo "usage: hack/tools.sh GROUP...   (groups: ${!packages[*]})" >&2
  exit 2
}

download_micromamba() {
  local platform
  case "$(uname -sm)" in
    "Linux x86_64") platform=linux-64 ;;
    "Linux aarch64") platform=linux-aarch64 ;;
    *) echo "No pinned micromamba for $(uname -sm): install it and run this again." >&2 && exit 1 ;;
  esac
  curl --fail --location --silent --show-error --retry 3 --output "$tools/micromamba.part" \
    "https://github.com/mamba-org/micromamba-releases/releases/download/$MICROMAMBA_RELEASE/micromamba-$platform"
  chmod +x "$tools/micromamba.part"
  mv "$tools/micromamba.part" "$tools/bin/micromamba"
}

# gcloud would otherwise run on whichever Python it finds first.
finish_gcloud() {
  printf '#!/usr/bin/env bash\nCLOUDSDK_PYTHON=%q exec %q "$@"\n' "$1/bin/python" "$1/bin/gcloud" >"$tools/bin/gcloud"
  chmod +x "$tools/bin/gcloud"
}

finish_discovery() {
  "$1/bin/python" -m pip install --quiet --no-deps --no-cache-dir --root-user-action ignore \
    --target "$1/client" "$DISCOVERY_PACKAGE"
  cp "$1/client/googleapiclient/discovery_cache/documents/gkehub.v1.json" "$tools/gkehub.v1.json"
}

pins() {
  echo "${packages[$1]}"
  [[ $1 != discovery ]] || echo "$DISCOVERY_PACKAGE"
}

installed() {
  [[ -f $tools/envs/$1/.pins && $(<"$tools/envs/$1/.pins") == "$(pins "$1")" ]]
}

install() {
  local group=$1 prefix=$tools/envs/$1 specs program
  read -ra specs <<<"${packages[$group]}"
  echo "Installing $group (${specs[*]}) into $tools" >&2
  command -v micromamba >/dev/null || download_micromamba
  rm -rf "$prefix"
  micromamba create --yes --quiet --root-prefix "$tools/mamba" --prefix "$prefix" \
    --override-channels --channel conda-forge "${specs[@]}" >&2
  for program in ${programs[$group]:-}; do
    test -x "$prefix/bin/$program"
    ln -sfn "../envs/$group/bin/$program" "$tools/bin/$program"
  done
  case $group in
    gcloud | discovery) "finish_$group" "$prefix" ;;
  esac
  pins "$group" >"$prefix/.pins" # last, so that an interrupted install is done again
}

(($#)) || usage
for group; do
  [[ -n $group && -v packages[$group] ]] || usage
done

mkdir -p "$tools/bin" "$tools/envs"
tools=$(cd "$tools" && pwd)
PATH=$PATH:$tools/bin

for group; do
  if installed "$group"; then continue; fi
  (
    flock 9
    if ! installed "$group"; then install "$group"; fi
  ) 9>"$tools/.lock"
done
