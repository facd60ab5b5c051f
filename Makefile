# ARGS goes to `go test` or to the benchmark:  make integration ARGS='-run TestTopicGrows'
ARGS ?=
# How long each target of `make fuzz` runs.
FUZZTIME ?= 10m
# `make chaos` runs for DURATION in all, split over SEEDS seeds that count up from SEED. FAULT names the only faults
# to use, with commas between. RATE is the records a second that each kind of sender tries for.
DURATION ?= 10m
SEEDS ?= 2
SEED ?= 1
FAULT ?=
RATE ?= 2500

# Built outside the module, so that their dependencies stay out of go.mod.
LINT_VERSION := v2.15.0
NFPM_VERSION := v2.48.0
TOOLS := $(CURDIR)/.cache/tools
GOLANGCI_LINT ?= $(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint
NFPM ?= $(TOOLS)/nfpm-$(NFPM_VERSION)/nfpm

# There are two modules: the product, and integration/ with the black-box tests and the benchmarks.
MODULES := . integration

# This is `go test`, with the race detector if there is a C compiler. It ends by listing what was skipped.
# Runs that are given the same SKIPS file add to one list.
SKIPS ?=
GOTEST := go run ./testenv/gotest -skips '$(SKIPS)'

# This test runs by itself, without the race detector. Its many senders share a process with its relay to Kafka, and
# under the detector they take every core, so that the relay carries nothing. The binary that it measures never has one.
MEMORY_TEST := TestCatchingUpStaysWithinTheMemoryBound
MEMORY := $(GOTEST) -C integration -- -race=false -v -count=1 -timeout 20m -tags compat ./pressure -run '^$(MEMORY_TEST)$$'

# Go's test cache cannot see the sources of the binary that these tests build, hence -count=1.
# Scenarios mostly wait on Kafka, so more of them than there are cores can run at once. TestChaos is `make chaos`.
INTEGRATION := $(GOTEST) -C integration -- -v -count=1 -p 1 -parallel 4 -skip '^(TestChaos|$(MEMORY_TEST))$$'

# A build tag only adds files to a package. So that `make compat` repeats nothing, it names the tests in those files.
COMPAT_FILES = $(shell grep -rl --include='*_test.go' '^//go:build compat' integration)
COMPAT_TESTS = $(shell sed -n 's/^func \(Test[A-Za-z0-9_]*\)(.*testing\.T).*/\1/p' $(COMPAT_FILES) | paste -s -d '|' -)
COMPAT_PACKAGES = $(patsubst integration/%,./%,$(sort $(dir $(COMPAT_FILES))))

.PHONY: build test unit integration compat soak chaos fuzz lint bench bench-switch dist dist-check

build:
	go build -trimpath -o bin/kproxy ./cmd/kproxy

# One after the other, even under -j: brokers that are starved of CPU drop out of their cluster.
test:
	@mkdir -p .cache && rm -f .cache/skips
	@$(MAKE) --no-print-directory unit SKIPS=.cache/skips
	@$(MAKE) --no-print-directory integration SKIPS=.cache/skips

unit:
	$(GOTEST) -- -timeout 10m $(ARGS) ./...

integration:
	$(INTEGRATION) -timeout 20m ./... $(ARGS)

compat:
	@$(INTEGRATION) -timeout 40m -tags compat -run '^($(COMPAT_TESTS))$$' $(COMPAT_PACKAGES) $(ARGS)
	@$(MEMORY) $(ARGS)

# Of the product's packages, it runs those whose tests have a full count.
soak:
	KPROXY_SOAK=1 go test -count=1 -timeout 2h $(sort $(dir $(shell grep -rl --include='*.go' KPROXY_SOAK ./cmd ./internal)))
	KPROXY_SOAK=1 $(INTEGRATION) -timeout 2h -tags compat ./... $(ARGS)
	KPROXY_SOAK=1 $(MEMORY) $(ARGS)

# Every wait has a bound of its own, so the run needs none. CI makes it fail, and not skip, if Kafka cannot run.
chaos:
	KPROXY_CHAOS_DURATION=$(DURATION) KPROXY_CHAOS_SEEDS=$(SEEDS) KPROXY_CHAOS_SEED=$(SEED) KPROXY_CHAOS_FAULT=$(FAULT) \
		KPROXY_CHAOS_RATE=$(RATE) KPROXY_PATIENCE=$${KPROXY_PATIENCE:-4m} CI=true \
		go test -C integration -v -count=1 -timeout 0 . -run '^TestChaos$$' $(ARGS)

# go test fuzzes one target at a time. It saves a finding in the package's testdata, where `make unit` replays it.
fuzz:
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' cmd internal); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' $$file); do \
			echo "$$target in $$file"; \
			go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 5s $(ARGS); \
		done; \
	done

# The linter sees the files with the compat tag. Vet shows that each module also compiles without them.
lint: $(GOLANGCI_LINT)
	@set -ex; for module in $(MODULES); do \
		(cd $$module && $(GOLANGCI_LINT) run --build-tags compat ./...); \
		go vet -C $$module ./...; \
		go vet -C $$module -tags compat ./...; \
		go mod tidy -C $$module -diff; \
	done

# It runs from the top of the repository, so that paths in ARGS start there.
bench:
	go build -C integration -o ../.cache/bench ./bench
	.cache/bench $(ARGS)

# 50 switches alone and 50 in a fleet, without a link and with one, on real Kafka. ARGS='-benchtime 4x' makes it fewer.
bench-switch:
	go test -C integration ./bench/switching -run '^$$' -bench . -benchtime 50x -timeout 30m $(ARGS)

# Takes VERSION, MAINTAINER and PLATFORMS:  make dist VERSION=1.2.3 PLATFORMS=linux/amd64
dist: $(NFPM)
	NFPM=$(NFPM) deploy/package/build.sh

# Installs and purges the deb that `make dist` built, so it needs Debian and root.
dist-check:
	deploy/package/check.sh

$(TOOLS)/golangci-lint-$(LINT_VERSION)/golangci-lint:
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(TOOLS)/nfpm-$(NFPM_VERSION)/nfpm:
	GOBIN=$(@D) go install github.com/goreleaser/nfpm/v2/cmd/nfpm@$(NFPM_VERSION)
