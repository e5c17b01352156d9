#!/usr/bin/env bash
# Runs promtool. conda-forge has none, so the first run unpacks Debian's or Ubuntu's into the tools folder.
set -euo pipefail

tools=${ROLLSEQ_TOOLS:-$(dirname "$0")/../.tools}

if [[ ! -x $tools/bin/promtool ]]; then
  mkdir -p "$tools/bin"
  scratch=$(mktemp -d)
  (
    trap 'rm -rf "$scratch"' EXIT
    # Package lists of its own, so that it needs no root.
    mkdir -p "$scratch/lists/partial"
    apt=(-qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch" -o "APT::Sandbox::User=$(id -un)")
    apt-get "${apt[@]}" update
    # Newer releases have moved it out of the prometheus package.
    package=$(apt-cache "${apt[@]}" pkgnames promtool | grep -x promtool || echo prometheus)
    (cd "$scratch" && apt-get "${apt[@]}" download "$package")
    dpkg-deb --extract "$scratch"/*.deb "$scratch/root"
    mv "$scratch/root/usr/bin/promtool" "$tools/bin/promtool"
  )
fi
exec "$tools/bin/promtool" "$@"
