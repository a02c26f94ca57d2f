# The lab's programs are built with these too, so both share compiled packages.
export CGO_ENABLED := 0
export GOFLAGS := -buildvcs=false -gcflags=all=-dwarf=false

VERSION := $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BUILD := GOGC=400 go build -ldflags '-s -X github.com/eksdrill/eksdrill/harness/internal/runner.version=$(VERSION)'
TEST := go test -count=1 -timeout 60m
# What provides a container engine. With Docker or Podman of your own: make test-kind KIND=
KIND ?= ci/with-kind.sh
# Flags and trial names for `make run`.
ARGS ?=

.PHONY: run build programs test test-short test-scenarios test-commands test-slow test-necessity test-kind test-race fuzz lint bench calibrate soak dist

run: build
	@bin/eksdrill run $(ARGS)

build:
	@test -x bin/eksdrill || echo "Building eksdrill; about two minutes the first time, on 2 cores."
	@$(BUILD) -o bin/eksdrill ./cmd/eksdrill

programs: build
	@bin/eksdrill doctor --build

# Side by side, each fills the other's waits.
test: test-short
	@$(MAKE) --no-print-directory -j2 test-scenarios test-commands

# Needs no lab.
test-short:
	go test -short ./...

test-scenarios: programs
	go tool ginkgo --procs 3 --fail-on-pending --timeout 60m ./scenarios -- -eksdrill.all

test-commands: programs
	$(TEST) -p 1 -parallel 3 ./harness/internal/trial ./e2e

# Scenarios without their faults, replay of every sample file, comparisons, the EKS backend
# against a lab, abuse, installing, the library in another module, and the browser.
test-slow: programs
	$(TEST) -parallel 4 -tags slow ./e2e/slow

# Every trial without its fault, and without its remedy. test-slow does the headline ones.
test-necessity: programs
	$(TEST) -tags slow -run NoTrialPassesWithout ./e2e/slow -every-trial

test-kind:
	go vet -tags kind ./e2e/kind # fetches what the test needs, while there is a network
	$(KIND) $(TEST) -v -tags kind ./e2e/kind

test-race: programs
	CGO_ENABLED=1 go test -race -short ./...
	CGO_ENABLED=1 go build -race -o bin/eksdrill-race ./cmd/eksdrill
	GORACE=halt_on_error=1 bin/eksdrill-race run --label-filter headline --out bin/race --force

fuzz:
	@grep -r --include '*_test.go' -o '^func Fuzz\w*' . | while IFS=': ' read -r file _ name; do \
		go test -run '^$$' -fuzz "^$$name$$" -fuzztime 10s "$$(dirname "$$file")" || exit; done

lint:
	go vet -tags slow,kind ./...
	go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0 run
	go run github.com/rhysd/actionlint/cmd/actionlint@v1.7.12

bench calibrate soak: programs
	@go build -o bin/measure ./ci/measure
	@bin/measure $@ $(ARGS)

bench: bin/eksdrill-59b5bbe
bin/eksdrill-59b5bbe:
	mkdir -p $@.source && git archive 59b5bbe | tar -x -C $@.source
	go build -C $@.source -ldflags=-s -o ../$(@F) ./cmd/eksdrill && rm -r $@.source

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist:
	@for platform in $(PLATFORMS); do \
		name=eksdrill-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -o dist/$$name/eksdrill ./cmd/eksdrill && \
		cp -r README.md CHANGELOG.md docs examples dist/$$name && \
		tar -C dist -czf dist/$$name.tar.gz $$name && rm -r dist/$$name && echo dist/$$name.tar.gz || exit; \
	done
