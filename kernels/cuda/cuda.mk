# The CUDA back end, or its stand-in where there is no usable nvcc.
include kernels/cuda/toolkit.mk

CUDA_C_SOURCES := $(wildcard kernels/cuda/*.c kernels/cuda/*/*.c)
# These kernels compile for every architecture, and for the host harness.
CUDA_PORTABLE_SOURCES := $(filter-out kernels/cuda/hopper/%,$(wildcard kernels/cuda/*/*.cu))
CUDA_GLUE_SOURCES := $(filter-out %absent.c %/nccl_collective.c,$(CUDA_C_SOURCES))
CUDA_KERNEL_SOURCES := $(CUDA_PORTABLE_SOURCES)

ifndef CUDA_ROOT

GPU_OBJECTS := $(BUILD)/kernels/cuda/runtime/absent.o $(BUILD)/kernels/cuda/runtime/nccl_absent.o
GPU_SUMMARY := Built for the CPU alone, $(if $(CUDA_MAJOR),since $(NVCC) is CUDA $(CUDA_MAJOR),without nvcc). \
               For a GPU, install the CUDA Toolkit 12 or 13 and run make again, with NVCC=PATH if it is not found.

else

comma := ,
# Takes "75 90", "75,90", "7.5" and "sm_75" alike.
CUDA_TARGETS := $(or $(strip $(subst sm_,,$(subst .,,$(subst $(comma), ,$(CUDA_ARCH))))),$(shell scripts/cuda-targets.sh $(NVCC)))
CUDA_GLUE_SOURCES += kernels/cuda/runtime/nccl_$(if $(HAS_NCCL),collective,absent).c

# wgmma needs sm_90a, whose code no later card can run, so only the files in hopper/ are built for that target.
HOPPER_SOURCES := $(if $(filter 90,$(CUDA_TARGETS)),$(wildcard kernels/cuda/hopper/*.cu))
CUDA_KERNEL_SOURCES += $(HOPPER_SOURCES)
NVCC_TARGETS = $(CUDA_TARGETS)
$(HOPPER_SOURCES:%.cu=$(BUILD)/%.cu.o): private NVCC_TARGETS = 90a

# Compression leaves a third of the device code. Only drivers from CUDA 12.4 on can read the denser mode.
NVCC_COMPRESSION := -Xfatbin -compress-all $(if $(filter-out 12,$(CUDA_MAJOR)),--compress-mode=size)
NVCC_FLAGS = $(NVCC_TOOLKIT_FLAGS) -std=c++17 -O3 $(NVCC_COMPRESSION) --threads 2 $(INCLUDES) -Xcompiler -fPIC,-Wall,-Wextra \
             $(if $(WERROR),-Werror all-warnings) $(NVCCFLAGS) \
             $(foreach sm,$(NVCC_TARGETS),-gencode arch=compute_$(sm),code=[sm_$(sm),compute_$(sm)])
GPU_OBJECTS := $(CUDA_GLUE_SOURCES:%.c=$(BUILD)/%.o) $(CUDA_KERNEL_SOURCES:%.cu=$(BUILD)/%.cu.o)
GPU_LIBS := $(foreach folder,$(CUDA_RPATH),-Wl,-rpath,$(folder)) $(CUDART) -lstdc++
NCCL_NOTE = $(if $(HAS_NCCL),,Without nccl.h it trains on one GPU. For more, set NCCL_HOME=DIR or \
            $(shell scripts/cuda-packages.sh $(CUDA_ROOT) $(CUDA_RELEASE) nccl))
GPU_SUMMARY = $(strip Built for the CPU and, with CUDA $(CUDA_RELEASE) in $(CUDA_ROOT), for $(addprefix sm_,$(CUDA_TARGETS)). $(NCCL_NOTE))

# Nothing is compiled before the toolkit is known to be whole.
$(BUILD)/c.flags: | $(BUILD)/cuda.checked
$(BUILD)/cuda.checked: $(BUILD)/cuda.flags $(BUILD)/nccl.flags
	@C_COMPILER='$(CC) $(CPP_FLAGS) $(CFLAGS) $(CUDA_C_FLAGS)' CUDART='$(CUDART)' CUDA_TARGETS='$(CUDA_TARGETS)' \
	    scripts/cuda-requirements.sh $(CUDA_ROOT) $(CUDA_RELEASE) $(NVCC) $(NVCC_TOOLKIT_FLAGS) $(NVCCFLAGS)
	@$(if $(NCCL_NOTE),echo '$(NCCL_NOTE)';) touch $@

$(CUDA_GLUE_SOURCES:%.c=$(BUILD)/%.o): OBJECT_FLAGS = $(CUDA_C_FLAGS) -DGPU_TARGETS='"$(CUDA_TARGETS)"' \
                                         $(if $(HOPPER_SOURCES),-DHAS_HOPPER_KERNELS)
$(CUDA_GLUE_SOURCES:%.c=$(BUILD)/%.o): $(BUILD)/cuda.flags

# A saved kernel plan is valid only for the same sources, compiler and flags, so they are hashed into its fingerprint.
KERNEL_TEXTS := $(sort $(wildcard kernels/*.h kernels/cuda/*.[ch] kernels/cuda/*/*.[ch] kernels/cuda/*/*.cu*))
KERNELS_BUILD = $(shell { $(NVCC) --version; echo '$(CUDA_TARGETS) $(NVCCFLAGS)'; cat $(KERNEL_TEXTS); } | sha256sum | cut -c 1-8)
$(BUILD)/kernels/cuda/runtime/gpu.o: OBJECT_FLAGS += -DKERNELS_BUILD='"$(KERNELS_BUILD)"'
$(BUILD)/kernels/cuda/runtime/gpu.o: $(KERNEL_TEXTS)

$(BUILD)/%.cu.o: %.cu $(BUILD)/cuda.flags | $(BUILD)/cuda.checked
	@mkdir -p $(@D)
	$(call show,NVCC,$<) $(NVCC) $(NVCC_FLAGS) -MMD -MP -MF $(@:.o=.d) -c $< -o $@

# Register spills and serialised wgmma are performance bugs that ptxas reports without a card, so they fail the build.
ifneq ($(WERROR),)
$(HOPPER_SOURCES:%.cu=$(BUILD)/%.cu.o): $(BUILD)/%.cu.o: %.cu $(BUILD)/cuda.flags | $(BUILD)/cuda.checked
	@mkdir -p $(@D)
	$(call show,NVCC,$<) scripts/check-ptxas.sh $(NVCC) $(NVCC_FLAGS) -MMD -MP -MF $(@:.o=.d) -c $< -o $@
endif

endif

$(BUILD)/cuda.flags: FORCE
	$(call remember,$(strip $(NVCC) $(CUDA_RELEASE) $(CUDA_ROOT) $(NVCC_PREPEND_FLAGS) $(NVCC_FLAGS) $(NVCC_APPEND_FLAGS)))
$(BUILD)/nccl.flags: FORCE
	$(call remember,$(HAS_NCCL) $(NCCL_HOME))
