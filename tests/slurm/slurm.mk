# make slurm-check trains on CPU ranks under real Slurm daemons, in a private cluster that cluster.sh starts. Where it
# cannot, the tests run without one, and report themselves as skipped.
.PHONY: slurm-check
PURPOSES_slurm-check := python slurm

slurm-check: $(BINARY) python-environment
	@$$([ -n "$$(tests/slurm/cluster.sh --missing)" ] || echo tests/slurm/cluster.sh) env $(PYTEST) tests/slurm
