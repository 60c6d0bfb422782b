# make bench               times whole CPU steps beside PyTorch and prints the ratios, in about ten minutes
#
# BENCH_FLAGS=--help lists the options, such as --compile for torch.compile and --threads.
.PHONY: bench

PURPOSES_bench := python

bench: $(BINARY) python-environment
	@'$(VENV)/bin/python' -u scripts/bench/compare.py --binary '$(abspath $(BINARY))' $(BENCH_FLAGS)
