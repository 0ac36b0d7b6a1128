SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
MAKEFLAGS += --no-print-directory
# Targets share apt, .venv and the one lab. The scripts overlap what can safely overlap.
.NOTPARALLEL:

export PATH := $(CURDIR)/.lab/bin:$(CURDIR)/.venv/bin:$(PATH)
export KUBECONFIG := $(CURDIR)/.lab/kubeconfig
export KUBECACHEDIR := $(CURDIR)/.lab/cache/kubectl

PYTHON := .venv/bin/python
# One change to the lab at a time. With -o the nodes do not inherit the lock.
LOCKED := mkdir -p .lab && flock -o .lab/lock
COMPILE := .venv/bin/uv pip compile --quiet --universal --generate-hashes --no-header --python-version 3.11
E2E_TESTS := tests/e2e --ignore tests/e2e/test_chaos.py
# tests/conftest.py puts the longest groups first, where xdist would put those with the most tests.
XDIST := -n 3 --dist loadgroup --no-loadscope-reorder
ROTATION_SEED = $(shell git rev-parse HEAD)
ROTATION_SECONDS = 300
SCRIPTS = $(shell grep -rlE '^.(!/usr/bin/env bash| shellcheck shell=)' lab .ci benchmarks)

.PHONY: help demo test test-thorough test-rotation lint verify generate lock images release lab lab-down e2e e2e-rook e2e-guest chaos bench venv test-tools

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## Check this machine, start the lab, run the first example and print its results
	@lab/check-host
	@$(MAKE) venv lab LAB_CEPH=default ROOK=0
	@lab/demo

test: lint verify test-tools ## Lint, then run the tests that need no kind, but not the slow ones (PYTEST_ARGS)
	$(PYTHON) -m pytest $(XDIST) -m 'not thorough' $(PYTEST_ARGS)

test-thorough: venv test-tools ## Run the slow tests that `make test` leaves out (PYTEST_ARGS)
	$(PYTHON) -m pytest $(XDIST) -m thorough $(PYTEST_ARGS)

# A study takes longer than the whole slice, so it would only ever be cut short.
test-rotation: venv test-tools lab ## Run a slice of the slow tests, on the lab too (ROTATION_SEED, ROTATION_SECONDS)
	$(PYTHON) -m pytest tests/unit tests/integration tests/e2e --ignore tests/e2e/test_studies.py -m thorough \
	  -p tests.support.rotation --rotation-seed=$(ROTATION_SEED) --rotation-seconds=$(ROTATION_SECONDS) $(PYTEST_ARGS)

lint: venv ## Check style, types, import layers and shell scripts
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	@echo shellcheck; .venv/bin/shellcheck --external-sources --source-path=SCRIPTDIR --source-path=lab $(SCRIPTS)

verify: venv ## Fail if a generated file is out of date
	@lab/install-tools helm
	$(PYTHON) -m tools.generate --check

generate: venv ## Rewrite the generated files
	@lab/install-tools helm
	$(PYTHON) -m tools.generate

lock: venv ## Resolve pyproject.toml into requirements/*.lock
	$(COMPILE) pyproject.toml --excludes requirements/not-in-images.txt -o requirements/runtime.lock
	$(COMPILE) pyproject.toml --extra dev -c requirements/runtime.lock -o requirements/dev.lock
	$(COMPILE) requirements/peers.in -o requirements/peers.lock

images: ## Build the operator and client images
	@$(LOCKED) lab/images

release: ## Push the images and the chart to REGISTRY, and write dist/install.yaml (PLATFORMS)
	@$(LOCKED) lab/release

lab: ## Start the lab, or bring it up to date with the checkout (ROOK=1 adds Rook)
	@$(LOCKED) lab/up

lab-down: ## Remove the lab: nodes, network, fence, images and RAM disks
	@$(LOCKED) lab/down

e2e: venv lab ## Run the end-to-end tests on the lab (PYTEST_ARGS)
	@lab/install-tools prometheus promtool
	$(PYTHON) -m pytest $(E2E_TESTS) --provisioner direct $(PYTEST_ARGS)

e2e-rook: venv ## Run them through Rook, or say why Rook cannot be had here
	@if reason=$$(lab/rook available 2>&1); then \
	  $(MAKE) lab ROOK=1; \
	  lab/install-tools prometheus promtool; \
	  $(PYTHON) -m pytest $(E2E_TESTS) --provisioner rook $(PYTEST_ARGS); \
	elif (($$? == 3)); then \
	  printf '\n%s\n%s\n\n' '*** SKIPPED e2e-rook: NOTHING WAS TESTED THROUGH ROOK ***' "$$reason" >&2; \
	else \
	  echo "$$reason" >&2; exit 1; \
	fi

e2e-guest: ## Run tests/guest in a QEMU guest whose kernel has RDMA, LVM, brd, NVMe and CephFS (PYTEST_ARGS)
	lab/guest/run python -m pytest -p no:cacheprovider -v --timeout 2400 -o testpaths=tests/guest $(PYTEST_ARGS)

chaos: venv test-tools lab ## Crash the operator after every write, and break the lab in every phase (PYTEST_ARGS)
	$(PYTHON) -m pytest tests/integration/kubernetes/test_crashes.py $(PYTEST_ARGS)
	$(PYTHON) -m pytest tests/e2e/test_chaos.py --provisioner direct $(PYTEST_ARGS)
	@$(MAKE) e2e-rook E2E_TESTS=tests/e2e/test_chaos.py

bench: venv test-tools ## Measure cephbench itself against its targets (BENCHMARKS)
	@benchmarks/run $(BENCHMARKS)

venv:
	@lab/install-venv

test-tools:
	@lab/install-tools kubectl helm kube-apiserver kube-controller-manager etcd prometheus promtool \
	  {kube-apiserver,kube-controller-manager}@{1.30.3,1.32.3}
	@lab/build-health
	@type -P cc >/dev/null || lab/install-packages gcc libc6-dev
	@PATH=$$PATH:/usr/sbin type -P sfdisk lvm mkfs.{xfs,ext4,btrfs} >/dev/null || \
	  lab/install-packages fdisk lvm2 xfsprogs e2fsprogs btrfs-progs
	@type -P ceph-{mon,osd,mgr,mds,fuse} radosgw rbd-fuse fusermount3 xrootd ceph fio iperf3 chromium perf >/dev/null || \
	  lab/install-packages ceph-{mon,osd,mgr,mds,fuse,common} radosgw rbd-fuse fuse3 xrootd-server fio iperf3 chromium linux-perf
