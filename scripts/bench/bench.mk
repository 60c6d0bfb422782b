# make bench               times whole CPU steps beside PyTorch and prints the ratios, in about ten minutes
#
# BENCH_FLAGS=--help lists the options, such as --compile for torch.compile and --threads.
# make bench-learning      plots the tiny presets' loss against time beside transformers; BENCH_FLAGS names the data
.PHONY: bench bench-learning

PURPOSES_bench := python
PURPOSES_bench-learning := python

bench: $(BINARY) python-environment
	@'$(VENV)/bin/python' -u scripts/bench/compare.py --binary '$(abspath $(BINARY))' $(BENCH_FLAGS)

bench-learning: $(BINARY) python-environment
	@'$(VENV)/bin/python' -u scripts/bench/learning.py --binary '$(abspath $(BINARY))' $(BENCH_FLAGS)
