# The cases of whole training steps, which the CPU, the GPU and the host harness share.
MODEL_CASES := $(addprefix $(BUILD)/tests/,model/trial.o model/steps.o ops/target.o ops/supported.o ops/rig.o)

$(BUILD)/tests/model/test_cpu $(BUILD)/tests/model/test_gpu: $(MODEL_CASES)
