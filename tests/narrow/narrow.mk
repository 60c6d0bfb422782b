# A second binary, whose CPU rounds as a GPU does in fp8 and with fp16 accumulation.
EMULATION := $(BUILD)/tests/narrow/emulated_fp8.o $(BUILD)/tests/narrow/emulated_fp16.o
EMULATED_BINARY := $(BUILD)/tests/narrow/pretrain

$(EMULATION): private OBJECT_FLAGS = -O3 -march=native -ffp-contract=fast -Wno-psabi
$(BUILD)/tests/narrow/test_emulation: $(EMULATION)

$(EMULATED_BINARY): $(BUILD)/tests/narrow/emulated_device.o $(EMULATION) $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	$(call show,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=device_open $^ $(LIBS) $(GPU_LIBS) -o $@
