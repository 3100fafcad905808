# make demo        build, and see a build finish under a cap that would kill it
# make test        install what the tests need, and run them all
# make test-bwrap  tests of each feature on another bubblewrap: BWRAP=PATH, or else Debian 12's 0.8
# make test-arm64  those that depend on the architecture, in an emulated guest
# make install     into ~/.local, or /usr/local for root; PREFIX=DIR chooses
# make lint        golangci-lint and go vet
# make race        the tests, with the race detector
# make bench       whole commands against their rivals; BENCH=-list names the parts
# make microbench  the go test benchmarks; BENCH=REGEXP and PKG=./DIR choose
# make stress      10,000 runs with signals, kills, hogs and a full disk; 2,000 faults under apply and its kin
# make fuzz        each fuzz target for FUZZTIME; FUZZ=REGEXP chooses
# make transparent everyday commands and real test suites, inside and outside; PKG=NAME chooses
# make dist        archives, .deb and .rpm for amd64 and arm64, in dist/

export CGO_ENABLED := 0

PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
VERSION ?= $(shell scripts/version)
BIN = bin
DIST = dist
SHARE = $(DIST)/share
TRIMPATH = -trimpath
FUZZTIME = 10m

.PHONY: build demo deps sudo test test-bwrap test-arm64 lint race bench microbench stress fuzz transparent
.PHONY: share install link-config uninstall dist clean

# -E lets a sandbox's init start without Go's runtime.
build:
	CGO_ENABLED=0 go build $(BUILDFLAGS) -o '$(BIN)/' \
		-ldflags='-s -w -E sylph-sbx/internal/pid1.entry -X sylph-sbx/internal/cli.version=$(VERSION)' ./cmd/...

demo: build
	@scripts/deps run
	@scripts/demo

deps:
	@scripts/deps packages tools dist guest

# Some tests check what happens when root starts a job, and cannot ask for a password.
sudo:
	@[ "$$(id -u)" = 0 ] || sudo -p 'Some tests run as root. Password for %p: ' true

test: deps sudo
	go test -timeout 30m $(TESTFLAGS) ./...

test-bwrap: deps
	scripts/test-bwrap '$(or $(BWRAP),old)' $(TESTFLAGS)

test-arm64:
	@scripts/deps packages arm64
	scripts/test-arm64 $(TESTFLAGS)

# A cache that is shared with another clone reports that clone's paths.
lint:
	@scripts/deps lint
	GOLANGCI_LINT_CACHE='$(CURDIR)/.tools/lint-cache' .tools/bin/golangci-lint run --timeout 10m ./...
	go vet ./...

race: deps sudo
	CGO_ENABLED=1 go test -race -timeout 60m $(TESTFLAGS) ./...

bench: deps
	go run ./tests/bench $(BENCH)

microbench: deps
	go test -p 1 -timeout 60m -run '^$$' -bench '$(or $(BENCH),.)' $(or $(PKG),./...)

stress: deps
	go test -timeout 40m ./tests/e2e/caps -run NoTreeOfProcessesHangs -trees 200 -tree-rate 500
	GUEST_TIMEOUT=7200 go test -v -timeout 3h ./tests/stress -limit 2h -runs 10000 -guest-runs 200 -faults 2000 $(STRESS)

fuzz:
	@scripts/fuzz '$(FUZZTIME)' '$(FUZZ)'

transparent: deps
	@scripts/deps everyday
	nice go run ./tests/transparent $(PKG)

# What goes in PREFIX/share: man pages, completions, the manual, the AppArmor profile.
share:
	rm -rf '$(SHARE)'
	go run ./packaging/manual '$(SHARE)' '$(VERSION)'
	install -D -m 644 -t '$(SHARE)/doc/sylph-sbx' README.md config-example.toml
	cp -R docs '$(SHARE)/doc/sylph-sbx'
	install -D -m 644 -t '$(SHARE)/sylph-sbx/apparmor' packaging/apparmor/sylph-sbx

install: build share
	install -D -t '$(DESTDIR)$(PREFIX)/bin' $(addprefix '$(BIN)'/,$(notdir $(wildcard cmd/*)))
	find '$(SHARE)' -type f -printf '%P\n' | xargs -I{} install -D -m 644 '$(SHARE)/{}' '$(DESTDIR)$(PREFIX)/share/{}'
ifndef DESTDIR
	@SYLPH_SBX='$(PREFIX)/bin/sylph-sbx' scripts/deps run
	@scripts/link-config
	@case ":$$PATH:" in *':$(PREFIX)/bin:'*) ;; *) echo 'Add $(PREFIX)/bin to your PATH.' ;; esac
endif

link-config:
	@LINK_CONFIG=yes scripts/link-config

# Config, volumes and sessions stay.
uninstall:
	cd '$(DESTDIR)$(PREFIX)' && rm -rf $(addprefix bin/,$(notdir $(wildcard cmd/*))) \
		share/sylph-sbx share/doc/sylph-sbx share/man/man1/sylph-sbx*.1 \
		share/bash-completion/completions/sylph-sbx share/zsh/site-functions/_sylph-sbx \
		share/fish/vendor_completions.d/sylph-sbx.fish

dist: share
	@scripts/deps dist
	VERSION='$(VERSION)' BUILDFLAGS='$(TRIMPATH)' scripts/dist '$(DIST)' '$(SHARE)' amd64 arm64

clean:
	rm -rf bin dist
