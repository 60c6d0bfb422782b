# These programs also run the AVX-512 code on any processor, through the emulated build.
CPU_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/cpu/test_*.c))

$(CPU_TESTS): $(BUILD)/tests/cpu/builds.o $(call simd_objects,emulated)
$(BUILD)/tests/cpu/test_emulated: $(patsubst %.c,$(BUILD)/%.o,$(filter-out tests/ops/test_%,$(wildcard tests/ops/*.c))) \
    $(addprefix $(BUILD)/tests/model/,trial.o steps.o)
