# The CPU back end.
CPU_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard kernels/cpu/*.c))
