# On a machine with a card: records what NVIDIA's libraries make of the calls in tests/libraries/.
LIBRARIES ?= $(patsubst tests/libraries/calls_%.py,%,$(wildcard tests/libraries/calls_*.py))

.PHONY: record-libraries
record-libraries:
	for library in $(LIBRARIES); do for mode in results statuses; do \
		$(PYTHON) tests/libraries/recorder.py $$library $$mode \
			>tests/libraries/recorded/$$library.$$mode.txt || exit; \
	done; done
