# BENCH='--columns bounds all --kernels add' measures a part.
BENCH ?=

.PHONY: bench bench-libraries bench-torch

bench: build $(TEST_ENVIRONMENT)
	@scripts/install-packages pocl-opencl-icd oclgrind
	@$(PIP) pyopencl
	$(VENV)/bin/python -m bench.cpu $(BENCH)
	$(if $(BENCH),,$(VENV)/bin/python -m bench.cpu --avx2)
	$(if $(BENCH),,$(MAKE) --no-print-directory bench-libraries bench-torch)

bench-libraries: build $(TEST_ENVIRONMENT)
	cuwhy run --device virtual --check all --strict python bench/libraries.py

bench-torch: build $(TEST_ENVIRONMENT)
	@$(PIP) -r requirements/compat.txt
	cuwhy run --device virtual --check all --strict python bench/operators.py
