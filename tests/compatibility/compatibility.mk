# make compatibility builds the released version from git's history, and checks today's binary against it.
RELEASE := 266675d
RELEASE_FOLDER := $(BUILD)/release-$(RELEASE)
.PHONY: compatibility

# MAKEFLAGS is cleared so that the release builds with its own settings, whatever this command line says.
$(RELEASE_FOLDER)/pretrain:
	@git cat-file -e '$(RELEASE)^{commit}' 2>/dev/null || \
	    { echo 'Commit $(RELEASE) is not here. Use a git clone, and run `git fetch --unshallow` in a shallow one.' >&2; exit 1; }
	@mkdir -p $(@D)
	$(call show,RELEASE,$(RELEASE)) git archive $(RELEASE) | tar -x -C $(@D)
	@MAKEFLAGS= make -s -C $(@D) NVCC= WERROR= BUILD=build BINARY=pretrain >/dev/null

$(RELEASE_FOLDER)/pretrain: | packages

compatibility: $(BINARY) $(RELEASE_FOLDER)/pretrain python-environment
	@PRETRAIN_RELEASE='$(abspath $(RELEASE_FOLDER))' $(PYTEST) tests/compatibility
