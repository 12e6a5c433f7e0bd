# BENCH_CAUSES='--only numba' measures a part.
BENCH_CAUSES ?=

.PHONY: bench-causes

bench-causes: build toolkit
	$(PYTHON) -m bench.causes $(BUILD)/bin/cuwhy $(BENCH_CAUSES)
