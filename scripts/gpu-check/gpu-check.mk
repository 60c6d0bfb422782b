# make gpu-check tests and benchmarks a card, and writes REPORT. PYTHON names an interpreter that has PyTorch and
# transformers, for the comparison. SIZE=tiny shrinks the benchmarks, to try the flow under a simulator.
REPORT ?= gpu-check.txt
PURPOSES_gpu-check := card
.PHONY: gpu-check

gpu-check: $(BINARY) $(filter %/test_gpu,$(TEST_PROGRAMS))
	@PRETRAIN='$(abspath $(BINARY))' PRETRAIN_SOURCE='$(CURDIR)' PATH="$$PATH:$(CUDA_ROOT)/bin" SIZE='$(SIZE)' \
	    PYTHON='$(or $(PYTHON),$(wildcard $(VENV)/bin/python),python3)' \
	    scripts/gpu-check/run.sh '$(REPORT)' $(filter-out $(BINARY),$^)
