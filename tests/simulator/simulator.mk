# A second binary, whose table of kernel variants is faulty_variants.c's.
FAULTY_BINARY := $(BUILD)/tests/simulator/pretrain
FAULTY_OBJECTS := $(BUILD)/tests/simulator/faulty_variants.o $(BUILD)/tests/simulator/faulty_kernels.cu.o

$(BUILD)/tests/simulator/faulty_variants.o: private OBJECT_FLAGS = $(CUDA_C_FLAGS)

$(FAULTY_BINARY): $(FAULTY_OBJECTS) $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	$(call show,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) -Wl,--wrap=launch_norm,--wrap=gpu_run_trials $^ $(LIBS) $(GPU_LIBS) -o $@
