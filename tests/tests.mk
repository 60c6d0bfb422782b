# Each tests/FOLDER/test_NAME.c is a cmocka program. `make test ONLY=data` runs those whose path holds that word.
.PHONY: test

TEST_SOURCES := $(sort $(wildcard tests/*/test_*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)

$(TEST_PROGRAMS): %: %.o $(TEST_SUPPORT) $(LIBRARY)
	$(call show,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $(LIBRARY) $(LIBS) $(GPU_LIBS) -lcmocka -o $@

# The harness uses the cases of ops and model, so its rules come last.
include $(filter-out tests/harness/%,$(wildcard tests/*/*.mk)) tests/harness/harness.mk

chosen = $(if $(ONLY),$(foreach path,$(1),$(if $(findstring $(ONLY),$(path)),$(path))),$(1))
# The slowest start first, so that none of them is left running alone at the end.
SLOW_TESTS := $(addprefix $(BUILD)/tests/,harness/% cpu/test_emulated faults/%)
ORDERED_TESTS := $(foreach slow,$(SLOW_TESTS),$(filter $(slow),$(TEST_PROGRAMS))) $(filter-out $(SLOW_TESTS),$(TEST_PROGRAMS))
CHOSEN_TESTS := $(addprefix $(BUILD)/,$(call chosen,$(ORDERED_TESTS:$(BUILD)/%=%)))

# A program that runs the binary does so through fixture_run, or names $PRETRAIN itself.
RUNS_BINARY := $(if $(ONLY),$(shell grep -rlE 'fixture_run|"PRETRAIN"' /dev/null \
	$(wildcard $(dir $(CHOSEN_TESTS:$(BUILD)/%=%)))),yes)

test: $(CHOSEN_TESTS) $(if $(and $(CLI_SOURCES),$(RUNS_BINARY)),$(BINARY))
	@PRETRAIN='$(abspath $(BINARY))' PRETRAIN_SOURCE='$(CURDIR)' tests/run.sh $(CHOSEN_TESTS)
