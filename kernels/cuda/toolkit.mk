# Finds the CUDA toolkit: NVIDIA's own, a distribution's, conda's, pip's wheels or the HPC SDK.
#
#   NVCC, CUDA_RELEASE, CUDA_MAJOR   the compiler and its version, such as 12.4 and 12
#   CUDA_ROOT                        the folder above its bin. Empty, like all that follows, unless it is CUDA 12 or later
#   CUDART, CUDA_LIBRARY             libcudart.so.MAJOR, and its folder unless the loader looks there anyway
#   CUDA_RPATH                       the folders of cudart, cuBLAS and NCCL
#   CUDA_C_FLAGS, NVCC_TOOLKIT_FLAGS what the C compiler and nvcc need to use it
#   HAS_NCCL
cuda_release = $(shell $(1) --version | sed -n 's/.*release \([0-9]*\.[0-9]*\).*/\1/p')
is_supported = $(filter-out 9.% 10.% 11.%,$(1))
first_file = $(firstword $(wildcard $(1)))

ifeq ($(origin NVCC),undefined)
# Once conda's toolkit has put its headers in CFLAGS, no other can work.
CONDA_TOOLKIT := $(if $(findstring $(CONDA_PREFIX)/targets/,$(CFLAGS)),$(CONDA_PREFIX))
# Other wheels bring nvcc along. Only a set that has the profiler's header too goes before the system's toolkit.
WHEELS := $(wildcard $(addsuffix /lib/python3*/site-packages/nvidia/cu1?,$(VIRTUAL_ENV) $(CONDA_PREFIX)))
WHOLE_WHEELS := $(foreach folder,$(WHEELS),$(if $(wildcard $(folder)/include/cuda_profiler_api.h),$(folder)))
FOUND_NVCCS := $(wildcard $(addsuffix /bin/nvcc,$(CONDA_TOOLKIT) $(CUDA_HOME) $(WHOLE_WHEELS)) $(shell command -v nvcc) \
                          $(addsuffix /bin/nvcc,/usr/local/cuda $(WHEELS)))
# A distribution's old nvcc often comes on PATH before a newer toolkit, so the first that is new enough wins.
NVCC := $(firstword $(foreach each,$(FOUND_NVCCS),$(if $(call is_supported,$(call cuda_release,$(each))),$(each))) $(FOUND_NVCCS))
endif
CUDA_RELEASE := $(if $(NVCC),$(call cuda_release,$(NVCC)))
CUDA_MAJOR := $(basename $(CUDA_RELEASE))
# nvcc is asked, because the command may be a wrapper that lies elsewhere. It does not answer until gcc is installed.
nvcc_folder = $(firstword $(shell $(NVCC) --dryrun -c any.cu 2>&1 | sed -n 's/^.. _HERE_=//p') \
                          $(dir $(realpath $(shell command -v $(lastword $(NVCC))))))
CUDA_ROOT := $(if $(call is_supported,$(CUDA_RELEASE)),$(abspath $(nvcc_folder)/..))

ifdef CUDA_ROOT

# The HPC SDK has cuda/VERSION, with cuBLAS in math_libs/VERSION and NCCL in comm_libs/VERSION. pip has nccl beside cu13.
beside_cuda = $(wildcard $(abspath $(realpath $(CUDA_ROOT)/bin)/../../$(1)))
MATH_LIBS := $(call beside_cuda,../math_libs/$(CUDA_RELEASE))
FOUND_NCCL := $(if $(filter %/nvidia/cu$(CUDA_MAJOR),$(CUDA_ROOT)),$(call beside_cuda,nccl)) \
              $(call beside_cuda,../comm_libs/$(CUDA_RELEASE)/nccl) $(if $(wildcard $(CUDA_ROOT)/conda-meta),$(CUDA_ROOT))
NCCL_HOME ?= $(patsubst %/include/nccl.h,%,$(call first_file,$(FOUND_NCCL:%=%/include/nccl.h)))

# Both are empty for a distribution's toolkit, which lies on the compiler's own paths. pip's has no libcudart.so.
CUDA_INCLUDE := $(filter-out /usr/include/,$(dir $(call first_file, \
                $(addsuffix /cuda_runtime_api.h,$(CUDA_ROOT)/include $(CUDA_ROOT)/targets/*/include))))
CUDA_LIBRARY := $(dir $(call first_file,$(addsuffix /libcudart.so.$(CUDA_MAJOR),$(addprefix $(CUDA_ROOT)/,lib64 targets/*/lib lib))))
CUDART := $(abspath $(call first_file,$(addsuffix /libcudart.so.$(CUDA_MAJOR),$(CUDA_LIBRARY) $(patsubst -L%,%,$(filter -L%,$(LDFLAGS)))) \
                                      $(shell $(CC) -print-file-name=libcudart.so.$(CUDA_MAJOR) 2>/dev/null)))
CUDA_RPATH := $(CUDA_LIBRARY) $(MATH_LIBS:%=%/lib64) $(NCCL_HOME:%=%/lib)

CUDA_C_FLAGS := $(addprefix -isystem ,$(CUDA_INCLUDE) $(addsuffix /include,$(MATH_LIBS) $(NCCL_HOME)))
HAS_NCCL := $(if $(wildcard $(CUDA_INCLUDE:%=%nccl.h) $(NCCL_HOME:%=%/include/nccl.h)),yes,$(shell \
            $(CC) $(CPP_FLAGS) $(CFLAGS) $(CUDA_C_FLAGS) -include nccl.h -E -x c /dev/null >/dev/null 2>&1 && echo yes))

# nvcc ignores CXX. It takes one program, so a launcher such as ccache and any flags are left out. It gets the
# full path, since it puts its own folders first on PATH.
full_path = $(or $(shell command -v $(1)),$(1))
HOST_COMPILER := $(if $(filter default,$(origin CXX))$(filter -ccbin% --compiler-bindir%,$(NVCCFLAGS)),, \
                 $(call full_path,$(lastword $(filter-out -%,$(CXX)))))
NVCC_TOOLKIT_FLAGS := $(addprefix -ccbin=,$(HOST_COMPILER)) $(MATH_LIBS:%=-isystem %/include)
# conda names its compiler here, and nvcc would warn of a second one in every file.
ifneq ($(strip $(HOST_COMPILER)),)
export NVCC_PREPEND_FLAGS := $(filter-out -ccbin=%,$(NVCC_PREPEND_FLAGS))
endif

endif
