# Fuzzes each parser, and the instrumenter, for FUZZ_SECONDS of CPU time: make fuzz FUZZ='ptx names' FUZZ_SECONDS=60
FUZZ ?= ptx instrument cubin fatbin symbols names suppressions messages
FUZZ_SECONDS ?= 600

.PHONY: fuzz fuzz-build

fuzz-build: | build-packages $(HEADERS)
	@scripts/install-packages clang libclang-rt-dev
	$(CONFIGURE) -B $(BUILD)/fuzz -DCMAKE_C_COMPILER=clang -DCUWHY_FUZZ=ON \
		-DCUWHY_SANITIZE=address,undefined -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS_DEBUG='-O1 -g1 -fsanitize=fuzzer-no-link'
	ninja -C $(BUILD)/fuzz -j $(JOBS) --quiet fuzz_targets

fuzz: fuzz-build toolkit
	cd tests && $(PYTHON) -m fuzz $(abspath $(BUILD))/fuzz $(FUZZ) \
		--seconds $(FUZZ_SECONDS) --jobs $(JOBS)
