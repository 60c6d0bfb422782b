# The stand-ins are built without the user's CFLAGS, since a sanitizer's runtime cannot come in by preloading.
$(BUILD)/tests/faults/%.so: tests/faults/%.c $(BUILD)/c.flags
	@mkdir -p $(@D)
	$(call show,CC,$<) $(CC) -std=c11 -D_GNU_SOURCE -U_FORTIFY_SOURCE $(WARNINGS) -shared -fPIC $< -ldl -o $@

$(addprefix $(BUILD)/tests/faults/,test_disk test_slow_disk test_lost_ranks): | $(BUILD)/tests/faults/disk.so
$(addprefix $(BUILD)/tests/faults/,test_advice test_nvidia_library): | $(BUILD)/tests/faults/uninstalled.so

# It trains in its own process.
$(BUILD)/tests/faults/test_endurance: $(BUILD)/src/cli/signals.o
