# make package-check makes the packages, installs them as users do and trains with them. As root it also tries the
# tarball in a minimal system, and with GPUSIM=EXE on simulated GPUs.
CHECKED_DIST := $(BUILD)/package/dist
PURPOSES_package-check := card dist python history debootstrap
.PHONY: package-check

package-check: python-environment
	@rm -rf '$(CHECKED_DIST)'
	@$(MAKE) $(INNER) dist DIST='$(CHECKED_DIST)'
	@PRETRAIN_DIST='$(abspath $(CHECKED_DIST))' GPUSIM='$(GPUSIM)' $(PYTEST) tests/packages
