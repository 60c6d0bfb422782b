# Each tests/FOLDER/test_NAME.c is a cmocka program. `make test ONLY=data` runs those whose path holds that word.
.PHONY: test

TEST_SOURCES := $(wildcard tests/*/test_*.c)
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
TEST_PROGRAMS := $(TEST_SOURCES:%.c=$(BUILD)/%)

$(TEST_PROGRAMS): %: %.o $(TEST_SUPPORT) $(LIBRARY)
	$(call show,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(GPU_LIBS) -lcmocka -o $@
