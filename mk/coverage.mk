# Line and branch coverage of src/ under the unit and end-to-end tests, from a second build.
COVERAGE_BUILD = $(abspath $(BUILD))/coverage

.PHONY: coverage

coverage: build environment
	$(CONFIGURE) -B $(COVERAGE_BUILD) -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS_DEBUG='-O1 -g -w --coverage -fprofile-update=prefer-atomic'
	ninja -C $(COVERAGE_BUILD) -j $(JOBS) --quiet
	find $(COVERAGE_BUILD) -name '*.gcda' -delete
	-ctest --test-dir $(COVERAGE_BUILD) --output-on-failure --timeout 900
	-BUILD=$(COVERAGE_BUILD) PATH=$(COVERAGE_BUILD)/bin:$$PATH \
		$(PYTEST) -q -n $(JOBS) --dist loadfile $(TESTS)
	scripts/coverage-by-folder $(COVERAGE_BUILD) $(JOBS)
