# Other projects' own test suites on the virtual GPU; docs/compatibility.md has the results.
# COMPAT passes options to compat/run.py, as in: make compat COMPAT='--only test_atomics'

COMPAT_PYCUDA := pycuda-2025.1.2
COMPAT_RUN = $(VENV)/bin/python compat/run.py --jobs $(JOBS) \
	--pycuda-tests $(BUILD)/$(COMPAT_PYCUDA)/test $(COMPAT)

# A name that ends in t is the free-threaded build.
COMPAT_PYTHONS := 3.13t 3.14 3.14t 3.15

# The seeds of tests/generator, as FIRST:END.
COMPAT_SEEDS ?= 0:1000

.PHONY: compat compat-record compat-environment compat-pythons compat-generated compat-mpi
.PHONY: compat-torch compat-cupy compat-versions compat-cutlass

$(BUILD)/pythons/%:
	@command -v micromamba >/dev/null || { echo "Python $* needs micromamba on PATH." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge \
		$(if $(filter %t,$*),python-freethreading=$(*:t=),python=$*)

compat-pythons: build environment $(COMPAT_PYTHONS:%=$(BUILD)/pythons/%)
	$(PYTEST) tests/e2e/test_driver_library.py -k 'python_lines or launcher'

# Each has a file in requirements/versions/, whose first line names its Python. All take 17 GB.
COMPAT_VERSIONS ?= oldest colab newest toolkit
version_python = $(BUILD)/pythons/$(word 3,$(file < requirements/versions/$(1).txt))

$(BUILD)/versions/%/stamp: requirements/versions/%.txt
	$(MAKE) --no-print-directory $(call version_python,$*)
	$(call version_python,$*)/bin/python -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check -r $<
	sed -n 's/^# then //p' $< | xargs -r $(@D)/bin/python -m pip install --quiet --no-deps
	@touch $@

# With COMPAT=--record, this rewrites the table in docs/versions.md.
compat-versions: build $(COMPAT_VERSIONS:%=$(BUILD)/versions/%/stamp) | toolkit
	$(PYTHON) compat/versions.py $(COMPAT) $(COMPAT_VERSIONS:%=$(BUILD)/versions/%)

compat-generated: build environment
	GENERATOR_SEEDS=$(COMPAT_SEEDS) $(PYTEST) -q -n $(JOBS) -m 'not gpu' tests/generator

$(BUILD)/openmpi:
	@command -v micromamba >/dev/null || { echo "Open MPI needs micromamba on PATH." >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $@) --channel conda-forge openmpi=5

compat-mpi: build environment $(BUILD)/openmpi
	$(PYTEST) tests/e2e/test_probes.py -k mpi

$(BUILD)/$(COMPAT_PYCUDA): | environment
	$(VENV)/bin/python -m pip download --quiet --no-deps --no-binary pycuda -d $(BUILD) \
		$(subst -,==,$(COMPAT_PYCUDA))
	tar -C $(BUILD) -xzf $@.tar.gz $(COMPAT_PYCUDA)/test

compat-environment: $(BUILD)/$(COMPAT_PYCUDA)
	$(PIP) -r requirements/compat.txt

compat-torch: build compat-environment
	cuwhy run --device virtual --check all --strict python compat/models.py
	$(VENV)/bin/python compat/opinfos.py --jobs $(JOBS)

compat-cupy: build environment
	cuwhy run --device virtual --check all --strict python compat/cupy_functions.py --jobs $(JOBS)

$(BUILD)/cutlass: requirements/cutlass.txt | environment
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target $@ -r $<
	@touch $@

compat-cutlass: build environment $(BUILD)/cutlass
	$(PYTEST) tests/e2e/test_hopper.py -k cutlass

compat: compat-cupy compat-cutlass
compat: build compat-environment compat-pythons compat-generated compat-mpi compat-torch
	cuwhy run --device virtual --strict python tests/e2e/programs/adapters/everyday_cupy.py more
	$(COMPAT_RUN)

# Needs a real card.
compat-record: compat-environment
	$(COMPAT_RUN) --record
	$(VENV)/bin/python compat/opinfos.py --jobs $(JOBS) --record
