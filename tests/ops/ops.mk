# The cases of every operation, which the CPU, the GPU and the host harness share.
OPS_CASES := $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/ops/test_%,$(wildcard tests/ops/*.c)))

$(BUILD)/tests/ops/test_cpu $(BUILD)/tests/ops/test_gpu $(BUILD)/tests/narrow/test_emulation: $(OPS_CASES)
