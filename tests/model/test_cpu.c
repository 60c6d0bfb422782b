/* test_cpu.c: whole training steps on the CPU, and the model's gradient against differences of its loss. */
#include <math.h>
#include <stdlib.h>

#include "tests/model/trial.h"
#include "util/memory.h"

static double loss_along(Trial *trial, const Tensor *tensor, const float *weights, double distance)
{
    float *moved = memory_allocate(tensor_elements(tensor), sizeof *moved);
    for (int64_t i = 0; i < tensor_elements(tensor); i++)
        moved[i] = (float)(weights[i] + distance * trial->gradients[tensor->offset + i]);
    parameters_write(trial->parameters, STORE_MASTER, tensor, moved);
    free(moved);
    const double loss = trial_loss(trial);
    parameters_write(trial->parameters, STORE_MASTER, tensor, weights);
    return loss;
}

/* Along a tensor's own gradient the loss's directional derivative must equal that gradient's norm. Dropout is on, so
 * this also shows that the backward pass drops what the forward pass did. */
static void check_derivatives(const Target *target, const void *recipe)
{
    const double distance = 0.005, loss_noise = 4e-7;
    Trial *trial = trial_run(target, *(const Recipe *)recipe);
    const Parameters *parameters = trial->parameters;
    float *weights = memory_allocate(parameters->elements, sizeof *weights);
    trial_loss(trial);
    for (const Tensor *tensor = parameters->tensors; tensor < parameters->tensors + parameters->tensor_count;
         tensor++) {
        Error error = {0};
        assert_succeeds(parameters_read(parameters, STORE_MASTER, tensor, weights, &error), error);
        double length = 0;
        for (int64_t i = 0; i < tensor_elements(tensor); i++)
            length = hypot(length, trial->gradients[tensor->offset + i]);
        if (length == 0)
            fail_msg("%s has no gradient", tensor->name);
        const double rise = loss_along(trial, tensor, weights, distance / length) -
                            loss_along(trial, tensor, weights, -distance / length);
        if (!(fabs(rise - 2 * distance * length) <= 0.002 * fabs(rise) + loss_noise))
            fail_msg("%s has a gradient of length %g, and a derivative of %g", tensor->name, length,
                     rise / distance / 2);
    }
    free(weights);
    trial_free(trial);
}

static const Case derivative_cases[] = {
    {"gradients are the derivative of the loss", check_derivatives,
     &(Recipe){.micro_rows = 4, .heads = 2, .nsp = true}},
    {"gradients are the derivative of the loss, ModernBERT", check_derivatives,
     &(Recipe){.type = MODEL_TYPE_MODERNBERT, .micro_rows = 4, .heads = 2}},
    {"gradients are the derivative of the loss, with tanh GELU and one head", check_derivatives,
     &(Recipe){.micro_rows = 6, .heads = 1, .nsp = true, .activation = HIDDEN_ACT_GELU_TANH}},
    {"gradients are the derivative of the loss, ModernBERT with tanh GELU and one head", check_derivatives,
     &(Recipe){.type = MODEL_TYPE_MODERNBERT, .micro_rows = 6, .heads = 1, .activation = HIDDEN_ACT_GELU_TANH}},
    {"gradients are the derivative of the loss, with one layer", check_derivatives,
     &(Recipe){.micro_rows = 4, .heads = 2, .layers = 1, .nsp = true}},
    {"gradients are the derivative of the loss, ModernBERT with one layer", check_derivatives,
     &(Recipe){.type = MODEL_TYPE_MODERNBERT, .micro_rows = 4, .heads = 2, .layers = 1}},
    {0},
};

int main(void)
{
    return target_run(portable_cpu, (const Case *[]){derivative_cases, NULL}) +
               target_run_on_cpu((const Case *[]){step_cases, NULL}) !=
           0;
}
