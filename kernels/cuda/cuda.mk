# The CUDA back end, or its stand-in where there is no usable nvcc.
cuda_major = $(shell $(1) --version | sed -n 's/.*release \([0-9]*\)\..*/\1/p')
# A distribution's old nvcc often comes on PATH before a newer toolkit, so the first that is new enough wins.
ifeq ($(origin NVCC),undefined)
FOUND_NVCCS := $(wildcard $(addsuffix /bin/nvcc,$(CUDA_HOME)) $(shell command -v nvcc) /usr/local/cuda/bin/nvcc)
NVCC := $(firstword $(foreach each,$(FOUND_NVCCS),$(if $(filter-out 9 10 11,$(call cuda_major,$(each))),$(each))) $(FOUND_NVCCS))
endif
CUDA_MAJOR := $(if $(NVCC),$(call cuda_major,$(NVCC)))
CUDA_C_SOURCES := $(wildcard kernels/cuda/*.c kernels/cuda/*/*.c)
# These kernels compile for every architecture, and for the host harness.
CUDA_PORTABLE_SOURCES := $(filter-out kernels/cuda/hopper/%,$(wildcard kernels/cuda/*/*.cu))
CUDA_GLUE_SOURCES := $(filter-out %absent.c %/nccl_collective.c,$(CUDA_C_SOURCES))
CUDA_KERNEL_SOURCES := $(CUDA_PORTABLE_SOURCES)

ifeq ($(filter-out 9 10 11,$(CUDA_MAJOR)),)

GPU_OBJECTS := $(BUILD)/kernels/cuda/runtime/absent.o $(BUILD)/kernels/cuda/runtime/nccl_absent.o
GPU_SUMMARY := Built for the CPU alone, $(if $(CUDA_MAJOR),since $(NVCC) is CUDA $(CUDA_MAJOR),without nvcc). \
               For a GPU, install the CUDA Toolkit 12 or 13 and run make again, with NVCC=PATH if it is not found.

else

comma := ,
# Takes "75 90", "75,90", "7.5" and "sm_75" alike.
CUDA_TARGETS := $(or $(strip $(subst sm_,,$(subst .,,$(subst $(comma), ,$(CUDA_ARCH))))),$(shell scripts/cuda-targets.sh $(NVCC)))
# nvcc is asked, because the command may be a wrapper that lies elsewhere.
CUDA_ROOT := $(abspath $(shell $(NVCC) --dryrun -c any.cu 2>&1 | sed -n 's/^.. _HERE_=//p' | head -n 1)/..)
# Both are empty for a distribution's toolkit, which lies on the compiler's own paths.
CUDA_INCLUDE := $(filter-out /usr/include/,$(dir $(firstword $(wildcard $(CUDA_ROOT)/include/cuda_runtime_api.h \
                $(CUDA_ROOT)/targets/*/include/cuda_runtime_api.h))))
CUDA_LIBRARY := $(dir $(firstword $(wildcard $(CUDA_ROOT)/lib64/libcudart.so $(CUDA_ROOT)/lib/libcudart.so)))
CUDA_C_FLAGS := $(addprefix -isystem ,$(CUDA_INCLUDE) $(addsuffix /include,$(NCCL_HOME)))
HAS_NCCL := $(shell $(CC) $(CUDA_C_FLAGS) -include nccl.h -E -x c /dev/null >/dev/null 2>&1 && echo yes)
CUDA_GLUE_SOURCES += kernels/cuda/runtime/nccl_$(if $(HAS_NCCL),collective,absent).c

# wgmma needs sm_90a, whose code no later card can run, so only the files in hopper/ are built for that target.
HOPPER_SOURCES := $(if $(filter 90,$(CUDA_TARGETS)),$(wildcard kernels/cuda/hopper/*.cu))
CUDA_KERNEL_SOURCES += $(HOPPER_SOURCES)
NVCC_TARGETS = $(CUDA_TARGETS)
$(HOPPER_SOURCES:%.cu=$(BUILD)/%.cu.o): private NVCC_TARGETS = 90a

# Compression leaves a third of the device code. Only drivers from CUDA 12.4 on can read the denser mode.
NVCC_COMPRESSION := -Xfatbin -compress-all $(if $(filter-out 12,$(CUDA_MAJOR)),--compress-mode=size)
NVCC_FLAGS = -std=c++17 -O3 $(NVCC_COMPRESSION) --threads 2 $(INCLUDES) -Xcompiler -fPIC,-Wall,-Wextra \
             $(if $(WERROR),-Werror all-warnings) $(NVCCFLAGS) \
             $(foreach sm,$(NVCC_TARGETS),-gencode arch=compute_$(sm),code=[sm_$(sm),compute_$(sm)])
GPU_OBJECTS := $(CUDA_GLUE_SOURCES:%.c=$(BUILD)/%.o) $(CUDA_KERNEL_SOURCES:%.cu=$(BUILD)/%.cu.o)
GPU_LIBS := $(foreach folder,$(CUDA_LIBRARY) $(addsuffix /lib,$(NCCL_HOME)),-L$(folder) -Wl,-rpath,$(folder)) -lcudart -lstdc++
GPU_SUMMARY := Built for the CPU and, with CUDA $(CUDA_MAJOR), for $(addprefix sm_,$(CUDA_TARGETS)).$(if $(HAS_NCCL),, \
               Without nccl.h it trains on one GPU: for more install libnccl-dev or set NCCL_HOME=DIR.)

$(CUDA_GLUE_SOURCES:%.c=$(BUILD)/%.o): OBJECT_FLAGS = $(CUDA_C_FLAGS) -DGPU_TARGETS='"$(CUDA_TARGETS)"' \
                                         $(if $(HOPPER_SOURCES),-DHAS_HOPPER_KERNELS)
$(CUDA_GLUE_SOURCES:%.c=$(BUILD)/%.o): $(BUILD)/cuda.flags

# A saved kernel plan is valid only for the same sources, compiler and flags, so they are hashed into its fingerprint.
KERNEL_TEXTS := $(sort $(wildcard kernels/*.h kernels/cuda/*.[ch] kernels/cuda/*/*.[ch] kernels/cuda/*/*.cu*))
KERNELS_BUILD = $(shell { $(NVCC) --version; echo '$(CUDA_TARGETS) $(NVCCFLAGS)'; cat $(KERNEL_TEXTS); } | sha256sum | cut -c 1-8)
$(BUILD)/kernels/cuda/runtime/gpu.o: OBJECT_FLAGS += -DKERNELS_BUILD='"$(KERNELS_BUILD)"'
$(BUILD)/kernels/cuda/runtime/gpu.o: $(KERNEL_TEXTS)

$(BUILD)/%.cu.o: %.cu $(BUILD)/cuda.flags $(BUILD)/c.flags
	@mkdir -p $(@D)
	$(call show,NVCC,$<) $(NVCC) $(NVCC_FLAGS) -MMD -MP -MF $(@:.o=.d) -c $< -o $@

# Register spills and serialised wgmma are performance bugs that ptxas reports without a card, so they fail the build.
ifneq ($(WERROR),)
$(HOPPER_SOURCES:%.cu=$(BUILD)/%.cu.o): $(BUILD)/%.cu.o: %.cu $(BUILD)/cuda.flags $(BUILD)/c.flags
	@mkdir -p $(@D)
	$(call show,NVCC,$<) scripts/check-ptxas.sh $(NVCC) $(NVCC_FLAGS) -MMD -MP -MF $(@:.o=.d) -c $< -o $@
endif

endif

$(BUILD)/cuda.flags: FORCE
	$(call remember,$(NVCC) $(CUDA_MAJOR) $(NVCC_FLAGS))
$(BUILD)/nccl.flags: FORCE
	$(call remember,$(HAS_NCCL) $(NCCL_HOME))
