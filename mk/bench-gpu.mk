# Needs a real card. BENCH_GPU='--parts training --columns all' measures a part.
BENCH_GPU ?=

.PHONY: bench-gpu

bench-gpu: build environment
	$(VENV)/bin/python -m bench.gpu --cuwhy $(BUILD)/bin/cuwhy $(BENCH_GPU)
