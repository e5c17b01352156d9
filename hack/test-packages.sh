#!/usr/bin/env bash
# Installs the binaries as a user would, outside the checkout, and runs the smoke test on each copy:
# from the archive that `cargo package` makes, and with `cargo install --git` (so from HEAD).
set -euo pipefail
cd "$(dirname "$0")/.."

# As in .cargo/config.toml, which Cargo does not read outside the checkout. Else nothing could be borrowed.
export AWS_LC_SYS_NO_JITTER_ENTROPY=1

repo=$PWD
target=${CARGO_TARGET_DIR:-$repo/target}
scratch=$(mktemp -d)
build=$target/test-packages
trap 'rm -rf "$scratch" "$build"' EXIT

# Borrow the compiled dependencies, but nothing of rollseq's own: Cargo could take it for fresh.
cargo build --locked --bins
rm -rf "$build"
mkdir -p "$build/debug"
cp -al "$target"/debug/{.fingerprint,build,deps} "$build/debug/"
find "$build/debug" -mindepth 2 -maxdepth 2 -name '*rollseq*' -exec rm -rf {} +

install_and_run() {
  local root=$scratch/$1
  shift
  (cd "$scratch" && CARGO_INCREMENTAL=0 cargo install --locked --debug --target-dir "$build" --root "$root" "$@")
  for source in src/bin/*; do
    "$root/bin/$(basename "$source" .rs)" --version
  done
  ROLLSEQ_BIN=$root/bin cargo test --locked --test e2e smoke::
}

cargo package --locked --no-verify --allow-dirty --target-dir "$scratch"
tar -xzf "$scratch"/package/rollseq-*.crate -C "$scratch"
install_and_run from-package --path "$scratch"/rollseq-*/
install_and_run from-git --git "file://$repo" --rev "$(git rev-parse HEAD)" rollseq
