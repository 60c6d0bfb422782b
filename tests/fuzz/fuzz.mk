# make fuzz                fuzzes every parser with libFuzzer under ASan and UBSan, for FUZZ_SECONDS each
#
# FUZZ_RUNS=N instead tries N inputs a parser from a fixed seed, as CI does. ONLY=word chooses among the parsers.
.PHONY: fuzz

FUZZ_CC ?= clang
FUZZ_SECONDS ?= 30
PURPOSES_fuzz := fuzz test

FUZZ_FLAGS = $(filter-out $(CFLAGS),$(C_FLAGS)) -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c src/config/*.c src/data/*/*.c src/model/*.c src/task/*.c src/tokenizer/*.c src/util/*.c) \
                $(addprefix src/formats/,encoding.c hub_cache.c safetensors.c source.c tfrecord.c) kernels/batch.c kernels/unfused.c $(BUILD)/embedded.c
FUZZ_SOURCES += $(wildcard $(addprefix src/formats/,arrow/*.c columns/*.c parquet/*.c mds.c unpacker.c))
FUZZ_SOURCES += src/formats/hub/environment.c src/formats/hub/responses.c
FUZZER := $(BUILD)/fuzz/fuzzer

$(BUILD)/fuzz/%.o: %.c $(BUILD)/c.flags
	@mkdir -p $(@D)
	$(call show,FUZZ,$<) $(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

$(FUZZER): $(FUZZ_SOURCES:%.c=$(BUILD)/fuzz/%.o)
	$(call show,LINK,$@) $(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -Wl,--wrap=ZSTD_DCtx_setParameter $^ $(LIBS) -o $@

fuzz: $(FUZZER) $(BINARY)
	@ONLY='$(ONLY)' tests/fuzz/run.sh '$(abspath $(FUZZER))' '$(abspath $(BINARY))' \
	    $(if $(FUZZ_RUNS),-seed=1 -runs=$(FUZZ_RUNS),-max_total_time=$(FUZZ_SECONDS))
