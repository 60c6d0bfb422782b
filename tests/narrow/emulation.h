/* emulation.h: a GPU's low-precision arithmetic on the CPU, to see how it changes what a model learns. Each function
 * takes an open CPU back end and replaces some of its operations. A process has one such back end. */
#ifndef PRETRAIN_TESTS_NARROW_EMULATION_H
#define PRETRAIN_TESTS_NARROW_EMULATION_H

#include "kernels/ops.h"

/* Makes a bf16 back end write and read fp8 copies. */
void emulate_fp8(Backend *backend);

/* In an fp32 back end, the matmuls that ask for fp16 accumulation get fp16 operands, sums and results. Gradients are
 * multiplied by `loss_scale` on the way in and divided by it on the way out. */
void emulate_fp16_accumulation(Backend *backend, float loss_scale);

#endif
