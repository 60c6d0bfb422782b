# The CUDA back end.
GPU_OBJECTS := $(BUILD)/kernels/cuda/absent.o
GPU_SUMMARY := Built for the CPU alone.
$(BUILD)/cuda.flags: FORCE
	$(call remember,none)
