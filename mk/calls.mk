.PHONY: calls-page record-calls

calls-page: build $(TEST_ENVIRONMENT)
	PYTHONPATH=tests $(PYTHON) tests/conformance/test_calls_page.py
	PYTHONPATH=tests $(VENV)/bin/python tests/libraries/test_table.py

# Needs an H200.
record-calls: toolkit
	tests/conformance/build.sh $(BUILD)/conformance
	for program in driver runtime; do \
		$(BUILD)/conformance/$$program $(BUILD)/conformance > tests/conformance/$$program.txt; \
	done
