# make dist writes a tarball and a wheel into DIST, for every supported GPU. It needs Debian or Ubuntu, whose static
# libraries it links and whose licence files it copies. CUDA_LICENSE=FILE names the toolkit's licence, if it is not found.
DIST ?= dist
PURPOSES_dist := card dist
.PHONY: dist packages-of-this-build local-package

VERSION := $(shell sed -n 's/^.define PRETRAIN_VERSION "\(.*\)"/\1/p' src/cli/version.h)
USES_CUDA := $(filter %.cu.o,$(GPU_OBJECTS))
PACKAGE_NAME := pretrain-$(VERSION)-linux-$(shell uname -m)-$(if $(USES_CUDA),cuda$(CUDA_MAJOR),cpu)
PACKAGE_BUILD := $(BUILD)/package
PACKAGE := $(PACKAGE_BUILD)/$(PACKAGE_NAME)

# Every library is linked in, but for the C and C++ runtimes, and for libcurl and OpenSSL, which the system keeps up to date.
STATIC_LIBRARIES := jansson utf8proc xxhash archive nettle lzma bz2 lz4 snappy brotlidec brotlicommon z zstd
STATIC_LIBS := $(STATIC_LIBRARIES:%=-l:lib%.a) -lstdc++ -lm -ldl -pthread
DECOMPRESSORS := $(addprefix $(PACKAGE_BUILD)/src/formats/,unpacker.o columns/codec.o)

# The card's tests need the kernels too, and three copies would triple the download. So they are a shared library, in
# libexec/pretrain beside the CUDA runtime. An RPATH, unlike a RUNPATH, comes before whatever LD_LIBRARY_PATH holds.
PACKAGE_KERNELS := $(if $(USES_CUDA),$(PACKAGE_BUILD)/libpretrain-kernels.so)
CARD_TESTS := $(if $(USES_CUDA),$(PACKAGE_BUILD)/tests/ops/test_gpu $(PACKAGE_BUILD)/tests/model/test_gpu)
package_rpath = -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/$(1)'
# The kernels' library comes before the archive, and is kept although nothing needs it yet, so that the archive's copy is not taken.
package_link = $(CC) $(CFLAGS) $(LDFLAGS) -s $(filter %.o,$^) -Wl,--push-state,--no-as-needed $(PACKAGE_KERNELS) \
               -Wl,--pop-state $(LIBRARY) $(CUDART) $(STATIC_LIBS)

$(DECOMPRESSORS): $(PACKAGE_BUILD)/%.o: %.c $(BUILD)/c.flags
	@mkdir -p $(@D)
	$(call show,CC,$< (package)) $(CC) $(C_FLAGS) -DLINKED_DECOMPRESSORS -MMD -MP -c $< -o $@

$(PACKAGE_BUILD)/libpretrain-kernels.so: $(USES_CUDA)
	@mkdir -p $(@D)
	$(call show,LINK,$@) $(CC) $(LDFLAGS) -s -shared $(USES_CUDA) $(CUDART) -lstdc++ -Wl,-soname,$(@F) \
	    $(call package_rpath,.) -o $@

$(PACKAGE_BUILD)/pretrain: $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(DECOMPRESSORS) $(PACKAGE_KERNELS) $(LIBRARY)
	$(call show,LINK,$@) $(package_link) $(call package_rpath,../libexec/pretrain) -o $@

$(PACKAGE_BUILD)/pretrain $(PACKAGE_KERNELS) $(CARD_TESTS): scripts/dist/dist.mk
$(PACKAGE_BUILD)/tests/ops/test_gpu: $(OPS_CASES)
$(PACKAGE_BUILD)/tests/model/test_gpu: $(MODEL_CASES)
$(CARD_TESTS): $(PACKAGE_BUILD)/%: $(BUILD)/%.o $(TEST_SUPPORT) $(PACKAGE_KERNELS) $(LIBRARY)
	@mkdir -p $(@D)
	$(call show,LINK,$@) $(package_link) -lcmocka $(call package_rpath,../..) -o $@

# Unless told otherwise, make builds for this machine's GPUs alone.
dist: packages
	@$(MAKE) $(INNER) packages-of-this-build \
	    $(if $(USES_CUDA),CUDA_ARCH='$(or $(CUDA_ARCH),$(shell scripts/cuda-targets.sh $(NVCC) --all))')

# Where NVIDIA's installer, its Debian packages, conda and pip put it. conda leaves it in its cache of packages.
CONDA_CUDART = $(shell sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' /dev/null $(wildcard $(CUDA_ROOT)/conda-meta/cuda-cudart-*))
CUDA_LICENSE ?= $(firstword $(wildcard $(CUDA_ROOT)/EULA.txt /usr/share/doc/cuda-cudart-$(CUDA_MAJOR)-*/copyright \
    /usr/share/doc/libcudart$(CUDA_MAJOR)/copyright $(CONDA_CUDART:%=%/info/licenses/LICENSE) $(CUDA_ROOT)/LICENSE \
    $(foreach up,* ../..,$(CUDA_ROOT)/$(up)/nvidia_cuda_runtime*/licenses/License.txt)))

packages-of-this-build: $(PACKAGE_BUILD)/pretrain $(CARD_TESTS)
	$(if $(USES_CUDA),$(if $(HAS_NCCL),,$(error A package serves several GPUs too. Install NCCL or set NCCL_HOME=DIR)))
	$(call show,STAGE,$(PACKAGE)) CC='$(CC)' CUDART='$(CUDART)' CUDA_LICENSE='$(CUDA_LICENSE)' FONT='$(FONT)' \
	    STATIC_LIBRARIES='$(STATIC_LIBRARIES)' scripts/dist/stage.sh $(PACKAGE_BUILD) $(PACKAGE)
	@mkdir -p '$(DIST)'
	$(call show,TAR,$(DIST)/$(PACKAGE_NAME).tar.gz) tar -czf $(PACKAGE).tar.gz --sort=name --owner=0 --group=0 \
	    --numeric-owner --mode=go=rX -C $(PACKAGE_BUILD) $(PACKAGE_NAME) && mv $(PACKAGE).tar.gz '$(DIST)'
	@python3 scripts/dist/wheel_file.py $(PACKAGE) '$(DIST)'
	@echo '$(BUILD_SUMMARY)'

# What `pip install` builds from source, into PREFIX. It is for this machine, so it uses the system's libraries. Only the
# CUDA runtime goes along, since pip deletes a toolkit that it fetched for the build.
local-package: $(CLI_SOURCES:%.c=$(BUILD)/%.o) $(LIBRARY)
	@mkdir -p $(PACKAGE_BUILD)
	$(call show,LINK,pretrain) $(CC) $(CFLAGS) $(LDFLAGS) -s $^ $(LIBS) -Wl,-rpath,'$$ORIGIN/../libexec/pretrain' \
	    $(GPU_LIBS) -o $(PACKAGE_BUILD)/local-pretrain
	$(if $(USES_CUDA),@install -D -m 644 $(CUDART) '$(PREFIX)/libexec/pretrain/$(notdir $(CUDART))')
	@scripts/install.sh $(PACKAGE_BUILD)/local-pretrain '$(PREFIX)' --all
