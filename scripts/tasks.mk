# make demo                trains a small model on the built-in sample, in DEMO_OUT
# make parity              compares training and checkpoints with PyTorch and transformers
# make simulate GPUSIM=EXE runs the CUDA build on simulated GPUs
# make races               trains under ThreadSanitizer
# make lint                runs the format checks and the linters
# make format              formats the C, CUDA and Python sources in place
#
# All but demo and races use the Python environment in VENV, which is made, or completed, on first use. ONLY=word chooses
# among the cases or the files, and V=1 shows the errors that parity and simulate measure. QUICK=1 has parity
# skip the slow cases of cased BERT.
VENV ?= $(BUILD)/venv
DEMO_OUT ?= runs/demo
.PHONY: packages python-environment demo parity simulate races lint lint-format lint-python lint-shell format

# Whatever compiles waits for a .flags file, and those wait for FORCE. One call serves all the goals, because two
# package managers cannot run at once.
PURPOSES_test := test
PURPOSES_parity := python download converters
PURPOSES_compatibility := python history
PURPOSES_simulate := test python simulator
PURPOSES_lint := test lint python
PURPOSES_format := lint python
FORCE: packages
packages:
	@CC='$(CC)' CXX='$(CXX)' AR='$(AR)' CFLAGS='$(CFLAGS)' NVCC='$(NVCC)' FONT='$(FONT)' \
	    scripts/install-packages.sh build $(sort $(foreach goal,$(MAKECMDGOALS),$(PURPOSES_$(goal))))

python-environment: packages
	@scripts/python-environment.sh '$(VENV)'

demo: $(BINARY)
	@scripts/demo.sh '$(dir $(BINARY))$(notdir $(BINARY))' '$(DEMO_OUT)'

# The analyzer and the released models spend much of their time on page faults. This has malloc ask for huge pages.
HUGE_PAGES := GLIBC_TUNABLES=glibc.malloc.hugetlb=1:glibc.malloc.top_pad=16777216

PYTEST = PRETRAIN='$(abspath $(BINARY))' PRETRAIN_BUILD='$(abspath $(BUILD))' \
         '$(VENV)/bin/python' -m pytest $(if $(ONLY),-k '$(ONLY)') $(if $(V),-vs)
# A worker can hold a large model several times over, so there are four at most. What workers print is not shown.
WORKERS = $(if $(V),,--numprocesses auto --maxprocesses 4 --dist worksteal)
PARITY_TOOLS := $(BUILD)/tests/parity/print_logits $(BUILD)/tests/parity/print_rows

$(PARITY_TOOLS): %: %.o $(BUILD)/src/cli/arguments.o $(LIBRARY)
	$(call show,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(GPU_LIBS) -o $@

parity: $(BINARY) $(PARITY_TOOLS) python-environment
	@GPUSIM='$(GPUSIM)' $(HUGE_PAGES) $(PYTEST) $(WORKERS) tests/parity

simulate: $(BINARY) $(FAULTY_BINARY) $(filter %/test_gpu,$(TEST_PROGRAMS)) python-environment
	@GPUSIM='$(GPUSIM)' $(PYTEST) $(WORKERS) tests/simulator

races:
	@$(MAKE) $(INNER) NVCC= BUILD=$(BUILD)/races BINARY=$(BUILD)/races/pretrain CFLAGS='-O1 -g1 -fsanitize=thread'
	@scripts/check-races.sh $(BUILD)/races/pretrain

CODE := $(call chosen,$(sort $(shell find .ci src kernels tests scripts -type f)))
NATIVE_CODE := $(filter %.c %.h %.cu %.cuh %.cpp,$(CODE))
PYTHON_CODE := $(filter %.py,$(CODE))
SHELL_CODE := $(filter %.sh .ci/run,$(CODE))
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c %.cu %.cpp,$(NATIVE_CODE)))
.PHONY: $(TIDY_TARGETS)

lint: $(if $(NATIVE_CODE),lint-format) $(if $(PYTHON_CODE),lint-python) $(if $(SHELL_CODE),lint-shell) $(TIDY_TARGETS)

lint-format: packages
	$(call show,FORMAT,C and CUDA) clang-format --dry-run --Werror $(NATIVE_CODE)

lint-python: python-environment
	$(call show,RUFF,format) '$(VENV)/bin/ruff' format --quiet --diff $(PYTHON_CODE)
	$(call show,RUFF,check) '$(VENV)/bin/ruff' check --quiet $(PYTHON_CODE)
	$(call show,MYPY,all Python) '$(VENV)/bin/mypy' --no-error-summary

lint-shell: packages
	$(call show,SHELLCHECK,scripts) shellcheck $(SHELL_CODE)

# The CUDA back end is read as the host harness compiles it, so linting needs no toolkit. clang-tidy counts aloud the
# warnings that it hides in system headers, so its output is shown only on failure. The analyzer takes nearly all the
# time, and takes less without its C++ checkers in C, and without pausing to recycle its memory.
TIDY_OPTIONS = --quiet $(if $(filter %.c,$*),'--checks=-clang-analyzer-*cplusplus*') \
               $(addprefix --extra-arg=,-Xclang -analyzer-config -Xclang graph-trim-interval=0)
tidy = found=$$($(HUGE_PAGES) clang-tidy $(TIDY_OPTIONS) $* -- $(1) 2>&1) || { printf '%s\n' "$$found"; exit 1; };
TIDY = $(call tidy,$(C_FLAGS))
tidy/kernels/cuda/%.c: TIDY = $(call tidy,$(HARNESS_C_FLAGS))
tidy/kernels/cuda/runtime/nccl_collective.c: TIDY = $(if $(HAS_NCCL),$(call tidy,$(C_FLAGS) $(CUDA_C_FLAGS)),true)
tidy/src/ranks/open_mpi.c: TIDY = $(call tidy,$(C_FLAGS) $(MPI_FLAGS))
tidy/kernels/cuda/%.cu: TIDY = $(call tidy,$(HARNESS_CXX_FLAGS))
tidy/kernels/cuda/hopper/%.cu tidy/tests/simulator/%.cu: TIDY = $(call tidy,$(HARNESS_CXX_FLAGS) -include cuda.h -Wno-unused-parameter)
tidy/tests/simulator/faulty_variants.c: TIDY = $(call tidy,$(HARNESS_C_FLAGS))
tidy/tests/harness/%.c: TIDY = $(call tidy,$(HARNESS_C_FLAGS) -Wno-unused-parameter)
tidy/kernels/cpu/simd/%.c: TIDY = $(foreach variant,$(SIMD_VARIANTS), \
                                      $(call tidy,$(C_FLAGS) -DSIMD_VARIANT=$(variant) $(SIMD_FLAGS_$(variant))))
$(TIDY_TARGETS): tidy/%: packages
	$(call show,TIDY,$*) $(TIDY)

format: packages $(if $(PYTHON_CODE),python-environment)
	$(if $(NATIVE_CODE),$(call show,FORMAT,C and CUDA) clang-format -i $(NATIVE_CODE))
	$(if $(PYTHON_CODE),$(call show,FORMAT,Python) '$(VENV)/bin/ruff' format --quiet $(PYTHON_CODE))
