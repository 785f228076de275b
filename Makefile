# `make help` lists the targets. CONTRIBUTING.md explains them.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

# One set of flags for every build, so that all of them share Go's cache.
export GOFLAGS := -buildvcs=false -trimpath
export CGO_ENABLED := 0

VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS := -s -w -X github.com/remora-ray/remora/internal/shared/version.Current=$(VERSION)
# Leaves out Google's direct gRPC route to its storage, which is a quarter of the server's size.
TAGS := disable_grpc_modules
BINARIES := $(patsubst cmd/%,bin/%,$(wildcard cmd/*))

# As the chart's values name them.
IMAGE_PREFIX := remora
IMAGE_TAG := dev

# A pattern that picks tests, as for `go test -run`.
RUN := .

# The Ray of the end-to-end tests: 2.39.0, or the newest if empty.
RAY :=

RACE_TEST := CGO_ENABLED=1 go test -race -timeout 30m -run '$(value RUN)'
# The server's main has no tests, and its cloud SDKs would take minutes to compile once more.
RACE_COMMANDS := $(filter-out ./cmd/remora-server,$(wildcard ./cmd/*))
E2E_TEST := go test -tags e2e -count 1 -v -timeout 3h ./test/e2e

.PHONY: help demo test lint check-generated unit integration e2e-core e2e e2e-rays faults fuzz bench build $(BINARIES) images install-yaml release push generate deploy clean

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

demo: ## Run a token-authenticated RayJob on a throwaway cluster (needs root)
	@hack/demo

test: check-generated lint unit integration e2e-core ## Run all that CI runs

lint: ## Lint the Go code, the scripts, the chart and the workflows
	@hack/lint

check-generated: ## Fail if generated files are stale
	hack/generate --check

# The packaging tests read the chart and the Makefile through other programs, which Go's cache of
# results cannot see; so do the integration tests with the operator's source.
unit: ## Run the unit and packaging tests; pick with RUN=Name
	$(RACE_TEST) ./api/... $(RACE_COMMANDS) ./internal/... ./hack/...
	$(RACE_TEST) -count 1 ./test/packaging

integration: ## Run the operator against a real API server; pick with RUN=Name
	$(RACE_TEST) -count 1 -parallel 4 ./test/integration

e2e-core: ## Run the end-to-end tests named TestCore*; skipped without root, except in CI
	@if [[ $$EUID != 0 && $${CI-} != true ]]; then \
	  echo 'SKIPPED: the end-to-end tests need root. Run them with: sudo env PATH="$$PATH" make e2e-core'; \
	else \
	  $(E2E_TEST) -run '^TestCore'; \
	fi

e2e: ## Run all end-to-end tests on real Ray (needs root); pick with RUN=Name and RAY=2.39.0
	REMORA_RAY='$(RAY)' $(E2E_TEST) -run '$(value RUN)'

e2e-rays: ## Run the tests named TestCore* and TestEachRay* on the oldest and the newest Ray (needs root)
	. hack/lib/versions.sh; for ray in $$OLDEST_RAY_VERSION $$RAY_VERSION; do \
	  REMORA_RAY=$$ray $(E2E_TEST) -run '^Test(Core|EachRay)'; \
	done

faults: ## Run the fault suite at length; vary with FAULTS=500 SEED=1
	go test -count 1 -v -timeout 2h ./test/integration -run ThroughFaults -faults $(or $(FAULTS),500) -seed $(or $(SEED),1)

fuzz: ## Run each fuzz target for FUZZTIME=30s; pick with RUN=Name
	@hack/fuzz '$(value RUN)' $(FUZZTIME)

bench: ## Run the benchmarks (needs root); pick with SCENARIOS="burst idle"
	@hack/bench $(SCENARIOS)

build: $(BINARIES) ## Build the static binaries into bin/

$(BINARIES): bin/%:
	go build -tags $(TAGS) -ldflags '$(LDFLAGS)' -o $@ ./cmd/$*

images: bin/remora bin/submitter bin/remora-server ## Build the images into dist/images/, without Docker
	go run ./hack/images -binary bin/remora -entrypoint /manager -name $(IMAGE_PREFIX)/operator:$(IMAGE_TAG) -out dist/images/operator.tar
	go run ./hack/images -binary bin/submitter -entrypoint /submitter -name $(IMAGE_PREFIX)/submitter:$(IMAGE_TAG) -out dist/images/submitter.tar
	go run ./hack/images -binary bin/remora-server -entrypoint /server -name $(IMAGE_PREFIX)/server:$(IMAGE_TAG) -out dist/images/server.tar

install-yaml: ## Write dist/install.yaml, an install without Helm of those images
	mkdir -p dist
	hack/release install-yaml >dist/install.yaml

release: ## Build a release into dist/release/; set VERSION=v1.2.3 and REGISTRY=host/path
	@VERSION='$(VERSION)' hack/release build

push: ## Push that release's images to REGISTRY=host/path
	@hack/release push

generate: ## Regenerate deep copies, CRDs and RBAC rules from the Go source
	@hack/generate

deploy: ## Build, and install the chart on the cluster of `hack/cluster up`
	@hack/deploy

clean: ## Remove bin/ and dist/
	rm -rf bin dist
