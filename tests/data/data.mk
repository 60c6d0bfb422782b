$(filter $(BUILD)/tests/data/%,$(TEST_PROGRAMS)): $(BUILD)/tests/data/corpora.o
