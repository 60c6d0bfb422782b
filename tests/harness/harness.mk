# The host harness: the CUDA back end's own sources, built by the host's compilers against tests/harness/include.
# Its objects come before the library on the link line, so they take the place of the real back end's.
HARNESS_FLAGS := -Itests/harness/include $(INCLUDES) -DGPU_TARGETS='"75 90"' -DKERNELS_BUILD='"harness"'
HARNESS_SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
HARNESS_C_FLAGS = $(HARNESS_FLAGS) -std=c11 -D_GNU_SOURCE $(WARNINGS) -g1
HARNESS_CXX_FLAGS = $(HARNESS_FLAGS) -x c++ -std=c++17 -include cuda_runtime.h $(WARNINGS) -Wno-unknown-pragmas -g1 -O1 \
                    -fno-strict-aliasing -fno-exceptions -fno-rtti $(HARNESS_SANITIZERS)

HARNESS_GLUE := $(filter-out %/absent.c %/blas_library.c %/nccl_collective.c,$(CUDA_C_SOURCES))
HARNESS_OBJECTS := $(patsubst %,$(BUILD)/harness/%.o,$(CUDA_PORTABLE_SOURCES) $(wildcard tests/harness/sim/*.c) $(HARNESS_GLUE))
HARNESS_PROGRAMS := $(filter $(BUILD)/tests/harness/%,$(TEST_PROGRAMS))

$(BUILD)/harness/%.cu.o: %.cu $(BUILD)/harness.flags
	@mkdir -p $(@D)
	$(call show,HOST,$<) $(CXX) $(HARNESS_CXX_FLAGS) -MMD -MP -c $< -o $@

$(BUILD)/harness/kernels/%.c.o: kernels/%.c $(BUILD)/harness.flags
	@mkdir -p $(@D)
	$(call show,HOST,$<) $(CC) $(HARNESS_C_FLAGS) $(HARNESS_SANITIZERS) -MMD -MP -c $< -o $@

# The simulated card itself is not under test and dominates the run time, so it is optimised and has no sanitizers.
# Its functions have CUDA's parameters, needed or not.
$(BUILD)/harness/tests/%.c.o: tests/%.c $(BUILD)/harness.flags
	@mkdir -p $(@D)
	$(call show,CC,$<) $(CC) $(HARNESS_C_FLAGS) -O3 -Wno-unused-parameter -MMD -MP -c $< -o $@

# The tests themselves call the harness's CUDA, whether or not a toolkit's headers are installed.
$(HARNESS_PROGRAMS:%=%.o): private OBJECT_FLAGS = -Itests/harness/include

$(BUILD)/harness.flags: FORCE
	$(call remember,$(CC) $(CXX) $(HARNESS_C_FLAGS) $(HARNESS_CXX_FLAGS))

# Without -no-pie, older sanitizer runtimes crash at random under kernels that randomise more address bits.
$(HARNESS_PROGRAMS): private GPU_LIBS := $(HARNESS_SANITIZERS) -no-pie
$(HARNESS_PROGRAMS): $(HARNESS_OBJECTS) $(BUILD)/tests/harness/harness.o $(OPS_CASES) $(MODEL_CASES)
