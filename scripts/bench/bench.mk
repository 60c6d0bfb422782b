# make bench               times whole CPU steps beside PyTorch and prints the ratios, in about ten minutes
#
# BENCH_FLAGS=--help lists the options, such as --compile for torch.compile and --threads.
# make bench-learning      plots the tiny presets' loss against time beside transformers; BENCH_FLAGS names the data
# make bench-narrow        measures what fp8 and fp16 accumulation cost in quality; BENCH_FLAGS=--help says how
.PHONY: bench bench-learning bench-narrow

PURPOSES_bench := python
PURPOSES_bench-learning := python
PURPOSES_bench-narrow := python

bench: $(BINARY) python-environment
	@'$(VENV)/bin/python' -u scripts/bench/compare.py --binary '$(abspath $(BINARY))' $(BENCH_FLAGS)

bench-learning: $(BINARY) python-environment
	@'$(VENV)/bin/python' -u scripts/bench/learning.py --binary '$(abspath $(BINARY))' $(BENCH_FLAGS)

bench-narrow: $(EMULATED_BINARY) python-environment
	@'$(VENV)/bin/python' -u scripts/bench/narrow.py --binary '$(abspath $(EMULATED_BINARY))' $(BENCH_FLAGS)
