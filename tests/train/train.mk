# The plot is read back with stb_image, which the binary has no use for.
$(BUILD)/tests/train/test_watching: $(BUILD)/tests/train/stb_image.o
