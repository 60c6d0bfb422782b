/* variants.c: a row for each variant. */
#include "kernels/cuda/variants.h"

const Variant gpu_variants[] = {
    {"warp-norm", FAMILY_NORM, .norm = {warp_norm_supports, launch_warp_norm, launch_warp_norm_backward}},
    {"wanted-queries", FAMILY_ATTENTION,
     .attention = {wanted_attention_supports, launch_wanted_attention, launch_wanted_attention_backward}},
#ifdef HAS_HOPPER_KERNELS
    {"hopper-attention", FAMILY_ATTENTION,
     .attention = {hopper_attention_backward_supports, launch_hopper_attention, launch_hopper_attention_backward}},
    {"hopper-attention-forward", FAMILY_ATTENTION,
     .attention = {hopper_attention_supports, launch_hopper_attention, launch_flash_attention_backward}},
    {"hopper-attention-backward", FAMILY_ATTENTION,
     .attention = {hopper_attention_backward_supports, launch_flash_attention, launch_hopper_attention_backward}},
    {"hopper-gelu-gemm", FAMILY_LINEAR_ACTIVATION,
     .linear_activation = {hopper_gelu_gemm_supports, launch_hopper_gelu_gemm, launch_hopper_gelu_gemm_backward}},
#endif
    {"one-pass-attention", FAMILY_ATTENTION,
     .attention = {one_pass_attention_supports, launch_flash_attention, launch_one_pass_attention_backward}},
    {"window-attention", FAMILY_ATTENTION,
     .attention = {window_attention_supports, launch_short_span_attention, launch_short_span_attention_backward}},
    {"short-examples", FAMILY_ATTENTION, .needs_timing = true,
     .attention = {short_examples_attention_supports, launch_short_span_attention,
                   launch_short_span_attention_backward}},
    {0},
};
