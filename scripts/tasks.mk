# make lint                runs the format checks and the linters; ONLY=word narrows the C and CUDA ones to some paths
# make format              formats the C, CUDA and Python sources in place
#
# VENV=DIR names the Python environment that these use. It is made, or completed, on first use.
VENV ?= $(BUILD)/venv
.PHONY: packages python-environment lint lint-format lint-python lint-shell format

# Whatever compiles waits for a .flags file, and those wait for FORCE. One call serves all the goals, because two
# package managers cannot run at once.
PURPOSES_test := test
PURPOSES_lint := test lint python
PURPOSES_format := lint python
FORCE: packages
packages:
	@CC='$(CC)' CXX='$(CXX)' AR='$(AR)' CFLAGS='$(CFLAGS)' NVCC='$(NVCC)' \
	    scripts/install-packages.sh build $(sort $(foreach goal,$(MAKECMDGOALS),$(PURPOSES_$(goal))))

python-environment: packages
	@scripts/python-environment.sh '$(VENV)'

find_code = $(sort $(shell find src kernels tests scripts -type f -name '$(1)'))
NATIVE_CODE := $(foreach file,$(foreach suffix,c h cu cuh cpp,$(call find_code,*.$(suffix))), \
                   $(if $(findstring $(or $(ONLY),/),$(file)),$(file)))
PYTHON_CODE = $(call find_code,*.py)
TIDY_TARGETS := $(addprefix tidy/,$(filter %.c %.cu %.cpp,$(NATIVE_CODE)))
.PHONY: $(TIDY_TARGETS)

lint: lint-format lint-python lint-shell $(TIDY_TARGETS)

lint-format: packages
	$(call show,FORMAT,C and CUDA) $(if $(NATIVE_CODE),clang-format --dry-run --Werror $(NATIVE_CODE))

lint-python: python-environment
	$(call show,RUFF,Python) '$(VENV)/bin/ruff' format --quiet --diff . && '$(VENV)/bin/ruff' check --quiet .
	$(call show,MYPY,Python) $(if $(PYTHON_CODE),'$(VENV)/bin/mypy' --no-error-summary $(PYTHON_CODE))

lint-shell: packages
	$(call show,SHELLCHECK,scripts) shellcheck $(call find_code,*.sh) $(wildcard .ci/run)

# The CUDA sources are read as the host harness compiles them, so linting needs no toolkit.
TIDY_FLAGS = $(C_FLAGS) -Itests/harness
$(filter %.cu %.cpp,$(TIDY_TARGETS)): TIDY_FLAGS = -x c++ -std=c++17 -Itests/harness $(INCLUDES) $(WARNINGS)
# clang-tidy counts aloud the warnings that it hides in system headers, so its output is shown only on failure.
$(TIDY_TARGETS): tidy/%: packages
	$(call show,TIDY,$*) found=$$(clang-tidy --quiet $* -- $(TIDY_FLAGS) 2>&1) || { printf '%s\n' "$$found"; exit 1; }

format: python-environment
	$(call show,FORMAT,C and CUDA) $(if $(NATIVE_CODE),clang-format -i $(NATIVE_CODE))
	$(call show,FORMAT,Python) '$(VENV)/bin/ruff' format --quiet .
