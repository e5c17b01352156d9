export ROLLSEQ_TOOLS ?= $(CURDIR)/.tools
# End-to-end tests mostly wait, so more of them run at once than there are cores.
export RUST_TEST_THREADS ?= 12

BIN := $(ROLLSEQ_TOOLS)/bin

.PHONY: help build tools demo sandbox test soak mutants test-independent test-alerts test-packages bench lint generate

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

build: ## Build the binaries into target/debug
	cargo build --locked --bins

tools: ## Install what `make test` needs into .tools
	@hack/tools.sh control-plane helm prometheus lua

demo sandbox: build
	@hack/tools.sh control-plane helm prometheus
	@hack/$@.sh

demo: ## Watch an upgrade cross three fleets and a gate stop a bad one, with no cluster or account
sandbox: ## Start what the demo starts, and leave it up

test: tools ## Run the unit, planner, emulator, end-to-end and install tests, and the simulation
	cargo test --locked --no-fail-fast
	cargo test --locked --config profile.dev.package.rollseq.opt-level=1 --test simulation -- --nocapture

soak: ## Run 100,000 seeds of the simulation; ROLLSEQ_SEED=N traces one
	ROLLSEQ_SEEDS=$(or $(ROLLSEQ_SEEDS),100000) cargo test --locked --profile soak --test simulation -- --nocapture

mutants: ## Break each rule in a copy of the source, and see the simulation catch it
	hack/mutants.sh

test-independent: tools ## Check against real gcloud and Google's discovery document (a 1 GB download)
	@hack/tools.sh gcloud discovery
	cargo test --locked --test independent

test-alerts: ## Test the alert rules with promtool (Debian or Ubuntu)
	hack/promtool.sh check rules charts/rollseq/files/alerts.yaml
	hack/promtool.sh test rules tests/install/alerts.test.yaml

test-packages: tools ## Install from `cargo package` and from Git, and run the result
	hack/test-packages.sh

bench: tools ## Time the release build against gcloud, and measure its memory (about 10 minutes, once built)
	@hack/tools.sh gcloud
	cargo build --locked --release --bins
	ROLLSEQ_BIN=$(abspath $(or $(CARGO_TARGET_DIR),target))/release cargo test --locked --bench figures -- $(ONLY)

lint: ## Run rustfmt, clippy, shellcheck, actionlint and helm lint
	@hack/tools.sh linters helm
	cargo fmt --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo clippy --locked --test independent -- -D warnings
	$(BIN)/shellcheck --external-sources .ci/run hack/*.sh
	$(BIN)/actionlint -shellcheck $(BIN)/shellcheck .github/workflows/*.yaml
	$(BIN)/helm lint --strict --kube-version 1.30.0 charts/rollseq

generate: ## Write crds/ from the types, copy it into the chart, and render the chart into config/operator
	@hack/tools.sh helm
	ROLLSEQ_GENERATE=1 cargo test --locked --test api crds
	cp crds/*.yaml charts/rollseq/files/crds/
	hack/render-manifests.sh >config/operator/manifests.yaml
