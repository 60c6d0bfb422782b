# make                     builds ./pretrain, for this machine's GPUs if nvcc is found
# make demo                trains a small model on the built-in sample
# make test                runs the tests, with or without a GPU
# make gpu-check           tests and benchmarks this machine's GPU, and writes a report
# make install PREFIX=DIR  copies the binary to DIR/bin
#
# CUDA_ARCH="75 90" chooses the GPU architectures, NVCC=PATH the toolkit, and NVCC= builds for the CPU alone.
# NCCL_HOME=DIR names an NCCL outside the usual paths, MPICC=PATH an Open MPI, and MPICC= leaves that out.
# FONT=FILE names a TrueType font for the plots, where DejaVu Sans is not installed. docs/building.md has the rest.

# Some variables in the environment are not meant for this build. conda's compilers export BUILD as the machine's triplet,
# and the HPC SDK's module exports its own compilers, which lack GCC's vector extensions.
from_environment = $(if $(filter environment,$(origin $(1))),$($(1)))
ifneq ($(findstring -conda,$(notdir $(filter %-linux-gnu,$(call from_environment,BUILD)))),)
BUILD := build
endif
ifeq ($(notdir $(call from_environment,CC)),nvc)
CC := cc
endif
ifeq ($(notdir $(call from_environment,CXX)),nvc++)
CXX := g++
endif

BUILD ?= build
override BUILD := $(patsubst ~/%,$(HOME)/%,$(BUILD))
ifneq ($(words $(BUILD)),1)
$(error BUILD is '$(BUILD)'. Name one folder, with no space in its path, as in make BUILD=build)
endif
BINARY ?= pretrain
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
# CI sets WERROR=-Werror. It is off by default so that a newer compiler's new warning does not stop a user's build.
WERROR ?=
MPICC ?= mpicc
# Debian's path is also the one that a missing font is installed to.
DEBIAN_FONT := /usr/share/fonts/truetype/dejavu/DejaVuSans.ttf
FONT := $(firstword $(wildcard $(DEBIAN_FONT) /usr/share/fonts/*/DejaVuSans.ttf $(CONDA_PREFIX:%=%/fonts/DejaVuSans.ttf)) \
                    $(DEBIAN_FONT))

OWN_JOBS := -j$(shell nproc)
MAKEFLAGS += --no-builtin-rules $(OWN_JOBS)
# For a recipe's $(MAKE), which shares this one's jobs.
INNER := --no-print-directory OWN_JOBS=
.DELETE_ON_ERROR:
.SECONDARY:
.DEFAULT_GOAL := all
.PHONY: all build-folder install clean FORCE

INCLUDES := -I. -Isrc
WARNINGS := -Wall -Wextra -Wshadow $(WERROR)
# Where install-packages.sh puts stb's headers, if it cannot install their package.
FETCHED_HEADERS := $(BUILD)/include
# conda's CPPFLAGS would turn the assertions off.
CPP_FLAGS := $(filter-out -DNDEBUG,$(CPPFLAGS)) -idirafter $(FETCHED_HEADERS)
C_FLAGS = -std=c11 -D_GNU_SOURCE -pthread $(INCLUDES) $(CPP_FLAGS) $(WARNINGS) -Wstrict-prototypes -Wmissing-prototypes $(CFLAGS)
# In a conda environment, GNU libiconv's header hides the C library's.
ICONV := $(shell $(CC) $(CPP_FLAGS) $(CFLAGS) -include iconv.h -E -x c /dev/null 2>/dev/null | grep -q libiconv_open && echo -liconv)
LIBS := -ljansson -lutf8proc -lxxhash -lz -lzstd $(ICONV) -lm -ldl -pthread
# `make V=1` shows the commands.
show = $(if $(V),,@echo '  $(1) $(2)';)

CLI_SOURCES := $(wildcard src/cli/*.c)
CORE_SOURCES := $(filter-out $(CLI_SOURCES),$(wildcard src/*/*.c src/*/*/*.c kernels/*.c)) $(BUILD)/embedded.c
EMBEDDED_FILES := $(sort $(wildcard data/configs/*.cfg data/sample/*.txt))

# Each back end names its objects: CPU_OBJECTS; GPU_OBJECTS and GPU_LIBS.
include kernels/cpu/cpu.mk kernels/cuda/cuda.mk

CORE_OBJECTS := $(CORE_SOURCES:%.c=$(BUILD)/%.o) $(BUILD)/font.o
LIBRARY := $(BUILD)/libpretrain.a

BUILD_SUMMARY = $(GPU_SUMMARY)$(if $(MPI_FLAGS),, MPI is left out: only ranks on the CPU use it.)

all: $(BINARY)

$(BINARY): $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	$(call show,LINK,$@) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) $(GPU_LIBS) -o $@
	@echo '$(BUILD_SUMMARY)'

$(LIBRARY): $(CORE_OBJECTS) $(CPU_OBJECTS) $(GPU_OBJECTS) $(BUILD)/cuda.flags $(BUILD)/nccl.flags
	$(call show,AR,$@) rm -f $@ && $(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/%.o: %.c $(BUILD)/c.flags
	@mkdir -p $(@D)
	$(call show,CC,$<) $(CC) $(C_FLAGS) $(OBJECT_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/embedded.c: scripts/embed-files.sh $(EMBEDDED_FILES) | packages
	@mkdir -p $(@D)
	$(call show,EMBED,data/) scripts/embed-files.sh $(EMBEDDED_FILES) >$@

$(BUILD)/font.o: src/formats/font.S $(BUILD)/font.flags
	@od -An -tx1 -N4 '$(FONT)' | grep -qE '00 01 00 00|74 72 75 65|4f 54 54 4f' || \
	    { echo '$(FONT) is not a single TrueType font; name a .ttf file with FONT=' >&2; exit 1; }
	$(call show,EMBED,$(FONT)) $(CC) $(CFLAGS) -DFONT='"$(FONT)"' -c $< -o $@

# Whatever writes to BUILD waits for `packages`.
packages: export CPP_FLAGS := $(CPP_FLAGS)
packages: export FETCHED_HEADERS := $(FETCHED_HEADERS)
packages races: build-folder
build-folder:
	@scripts/build-folder.sh create '$(BUILD)'

# A .flags file changes when its command line does, and so rebuilds what was made with the old one.
remember = @mkdir -p $(@D); echo '$(1)' | cmp -s - $@ || echo '$(1)' >$@
$(BUILD)/c.flags: FORCE
	$(call remember,$(CC) $(C_FLAGS))
$(BUILD)/font.flags: FORCE
	$(call remember,$(FONT))

# Asked late, since `make test` installs Open MPI. No other MPI's compiler answers --showme.
ask_mpi = $(if $(MPICC),$(shell $(MPICC) --showme:$(1) 2>/dev/null))
MPI_FLAGS = $(if $(wildcard $(addsuffix /mpi.h,$(call ask_mpi,incdirs))), \
                $(addprefix -isystem ,$(call ask_mpi,incdirs)) -DOPEN_MPI_FOLDER=\"$(firstword $(call ask_mpi,libdirs))\")
$(BUILD)/src/ranks/open_mpi.o: private OBJECT_FLAGS = $(MPI_FLAGS)
$(BUILD)/src/ranks/open_mpi.o: $(BUILD)/mpi.flags
$(BUILD)/mpi.flags: FORCE
	$(call remember,$(MPI_FLAGS))

install: $(BINARY)
	scripts/install.sh $(BINARY) '$(DESTDIR)$(PREFIX)'

clean:
	rm -f $(BINARY)
	@scripts/build-folder.sh remove '$(BUILD)' $(patsubst $(BUILD)/%,%,$(LIBRARY) $(BUILD)/embedded.c \
	    $(foreach object,$(CLI_SOURCES:%.c=$(BUILD)/%.o) $(CORE_OBJECTS) $(CPU_OBJECTS) $(GPU_OBJECTS),$(object) $(object:.o=.d))) \
	    $(addsuffix .flags,c cuda nccl mpi font harness) cuda.checked

include tests/tests.mk scripts/tasks.mk scripts/gpu-check/gpu-check.mk scripts/bench/bench.mk scripts/bench/data.mk
include scripts/dist/dist.mk
-include $(shell find $(BUILD) -name venv -prune -o -name '*.d' -type f -print 2>/dev/null)
