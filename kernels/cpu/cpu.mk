# The CPU back end. The files in simd/ are compiled once for each instruction set, and cpu.c picks one at run time.
SIMD_SOURCES := $(wildcard kernels/cpu/simd/*.c)
# On a bare system the compiler is installed only after this has been read.
SIMD_VARIANTS := portable $(if $(filter x86_64%,$(shell $(CC) -dumpmachine 2>/dev/null || uname -m)),avx2 avx512)

SIMD_FLAGS_portable := -DLANES=4
SIMD_FLAGS_avx2 := -DLANES=8 -mavx2 -mfma
# bf16 instructions appear only where the source names them, behind a separate run-time check.
SIMD_FLAGS_avx512 := -DLANES=16 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512bf16 -mfma
# For the tests: the AVX-512 code, in instructions that any processor has. No vector crosses from one object to another.
SIMD_FLAGS_emulated := -DLANES=16 -Wno-psabi

simd_objects = $(SIMD_SOURCES:kernels/cpu/simd/%.c=$(BUILD)/kernels/cpu/$(1)/%.o)

# FMA contraction is off so that the source alone decides where a result is rounded.
define simd_rule
$$(BUILD)/kernels/cpu/$(1)/%.o: kernels/cpu/simd/%.c kernels/cpu/cpu.mk $$(BUILD)/c.flags
	@mkdir -p $$(@D)
	$$(call show,CC,$$< ($(1))) $$(CC) $$(C_FLAGS) -ffp-contract=off -fno-math-errno -DSIMD_VARIANT=$(1) \
	    $$(SIMD_FLAGS_$(1)) -MMD -MP -c $$< -o $$@
endef
$(foreach variant,$(SIMD_VARIANTS) emulated,$(eval $(call simd_rule,$(variant))))

CPU_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard kernels/cpu/*.c)) \
    $(foreach variant,$(SIMD_VARIANTS),$(call simd_objects,$(variant)))
