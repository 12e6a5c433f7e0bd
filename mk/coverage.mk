# Line and branch coverage of src/ under the unit and end-to-end tests, from a second build.
COVERAGE_BUILD = $(abspath $(BUILD))/coverage
# Its limit on the size of files also stops gcov's own.
LIMITS_FILE_SIZE = tests/e2e/test_limits.py::test_a_report_that_does_not_fit_leaves_the_old_one_whole

.PHONY: coverage

coverage: build environment
	$(CONFIGURE) -B $(COVERAGE_BUILD) -DCMAKE_BUILD_TYPE=Debug \
		-DCMAKE_C_FLAGS_DEBUG='-O1 -g -w --coverage -fprofile-update=prefer-atomic'
	ninja -C $(COVERAGE_BUILD) -j $(JOBS) --quiet
	find $(COVERAGE_BUILD) -name '*.gcda' -delete
	-ctest --test-dir $(COVERAGE_BUILD) --output-on-failure --timeout 900
	-BUILD=$(COVERAGE_BUILD) PATH=$(COVERAGE_BUILD)/bin:$$PATH \
		$(PYTEST) -q -n $(JOBS) --dist loadfile --deselect $(LIMITS_FILE_SIZE) $(TESTS)
	scripts/coverage-by-folder $(COVERAGE_BUILD) $(JOBS)
