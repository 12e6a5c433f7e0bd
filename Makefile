# Each target sets up what it needs. VENV=FOLDER uses an existing Python environment as it is, and
# TESTS='tests/e2e/test_run.py -k signal' chooses among the end-to-end tests.

BUILD ?= build
PYTHON ?= python3
JOBS ?= $(shell nproc)
TESTS ?=
WERROR ?= $(if $(filter test,$(MAKECMDGOALS)),ON,OFF)

BUILD_PACKAGES := gcc g++ cmake ninja-build python3-venv libdw-dev libjansson-dev libzstd-dev \
	liblz4-dev libxxhash-dev zlib1g-dev libkissfft-dev libcmocka-dev
TEST_PACKAGES := python3-dev clang-format clang-tidy gdb openmpi-bin chromium zsh groff-base

ifndef VENV
VENV := .venv
DEMO_ENVIRONMENT := $(VENV)/demo.stamp
TEST_ENVIRONMENT := $(VENV)/test.stamp
WHEEL_ENVIRONMENT := $(VENV)/wheel.stamp
PYCUDA := $(VENV)/pycuda.stamp
endif
PIP := $(VENV)/bin/python -m pip install --quiet --disable-pip-version-check
PYTEST := $(VENV)/bin/python -m pytest

export BUILD WERROR
export PATH := $(abspath $(BUILD))/bin:$(abspath $(VENV))/bin:$(PATH)

.PHONY: all build demo test test-gpu test-wheel unit sanitize e2e lint format wheel install clean
.PHONY: build-packages test-packages environment toolkit

all: build

# ---- Setting up ----

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

test-packages: build-packages
	@scripts/install-packages $(TEST_PACKAGES)

$(VENV)/bin/python: | build-packages
	$(PYTHON) -m venv $(VENV)

$(VENV)/demo.stamp: requirements/demo.txt | $(VENV)/bin/python
	$(PIP) -r $<
	@touch $@

$(VENV)/wheel.stamp: requirements/wheel.txt | $(VENV)/bin/python
	$(PIP) -r $<
	@touch $@

$(VENV)/test.stamp: requirements/test.txt $(VENV)/demo.stamp
	$(PIP) -r $<
	@touch $@

$(VENV)/pycuda.stamp: scripts/install-pycuda | $(VENV)/test.stamp toolkit test-packages
	$< $(VENV)/bin/python
	@touch $@

environment: $(TEST_ENVIRONMENT) $(PYCUDA) test-packages toolkit

# Without a CUDA 13 toolkit, NVIDIA's wheels give the headers, and for the tests a whole toolkit.
ifeq ($(findstring release 13,$(shell nvcc --version 2>/dev/null)),)
HEADERS := $(BUILD)/headers
$(HEADERS): requirements/headers.txt | $(VENV)/bin/python
	$(PIP) --upgrade --target $@ -r $<
	@touch $@

ifneq ($(filter-out all build demo install wheel clean format,$(MAKECMDGOALS)),)
build sanitize: | toolkit
export CUDA_HOME := $(abspath $(BUILD))/toolkit/nvidia/cu13
export PATH := $(CUDA_HOME)/bin:$(PATH)
export LD_LIBRARY_PATH := $(CUDA_HOME)/lib$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))
toolkit: $(BUILD)/toolkit.stamp
$(BUILD)/toolkit.stamp: requirements/toolkit.txt scripts/complete-toolkit | $(VENV)/bin/python
	rm -rf $(BUILD)/toolkit
	$(PIP) --target $(BUILD)/toolkit -r $<
	scripts/complete-toolkit $(CUDA_HOME)
	@touch $@
endif
endif

OPENBLAS := $(BUILD)/openblas
$(OPENBLAS): requirements/openblas.txt | $(VENV)/bin/python
	$(PIP) --upgrade --target $@ -r $<
	@touch $@

# ---- Building ----

CONFIGURE = cmake -S . -G Ninja --log-level=WARNING -DCUWHY_TESTS=ON \
	-DCUWHY_OPENBLAS=$(abspath $(OPENBLAS))/scipy_openblas32/lib/libscipy_openblas.so \
	$(if $(HEADERS),-DCMAKE_PREFIX_PATH=$(abspath $(HEADERS)))

build: | build-packages $(HEADERS) $(OPENBLAS)
	@$(CONFIGURE) -B $(BUILD) -DCUWHY_WERROR=$(WERROR) >/dev/null
	ninja -C $(BUILD) -j $(JOBS) --quiet

wheel: $(WHEEL_ENVIRONMENT) | build-packages
	scripts/build-wheel $(VENV)/bin/python dist

# A build of its own, without the tests' switches.
install: | build-packages $(HEADERS) $(OPENBLAS)
	@$(CONFIGURE) -B $(BUILD)/release -DCUWHY_TESTS=OFF >/dev/null
	ninja -C $(BUILD)/release -j $(JOBS) --quiet
	cmake --install $(BUILD)/release $(if $(PREFIX),--prefix $(PREFIX))

clean:
	rm -rf $(BUILD) dist

# ---- Showing ----

demo: build $(DEMO_ENVIRONMENT)
	@printf '\n== A classifier with a bug\n'
	cuwhy run --device virtual python examples/bayes/overrun.py; test $$? = 66
	@printf '\n== The same, corrected\n'
	cuwhy run --device virtual python examples/bayes/corrected.py

# ---- Checking ----

C_FILES = $(shell find $(wildcard src tests bench examples) -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh' -o -name '*.cpp')

# The downloads and PyCUDA's one-core build overlap the rest.
test:
	$(MAKE) --no-print-directory -j --output-sync=target environment unit sanitize
	$(MAKE) --no-print-directory e2e lint

unit: build
	ctest --test-dir $(BUILD) --output-on-failure --no-tests=error --timeout 300

sanitize: | build-packages $(HEADERS) $(OPENBLAS)
	$(CONFIGURE) -B $(BUILD)/sanitize -DCUWHY_SANITIZE=address,undefined \
		-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG='-Og -g1 -w'
	ninja -C $(BUILD)/sanitize -j $(JOBS) --quiet unit_tests
	ctest --test-dir $(BUILD)/sanitize --output-on-failure --no-tests=error --timeout 300

e2e: build environment
	$(PYTEST) -n $(JOBS) --dist loadfile $(TESTS)

test-gpu: build environment
	$(PYTEST) --on-gpu $(TESTS)

test-wheel: environment $(WHEEL_ENVIRONMENT)
	scripts/test-wheel $(VENV)/bin/python

lint: build test-packages $(TEST_ENVIRONMENT)
	@clang-format --dry-run --Werror $(C_FILES)
	ruff check --quiet
	ruff format --check --quiet
	mypy
	scripts/tidy $(BUILD) $(JOBS)

format: test-packages $(TEST_ENVIRONMENT)
	@clang-format -i $(C_FILES)
	ruff format --quiet

include $(wildcard mk/*.mk)
