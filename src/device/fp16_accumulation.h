/* fp16_accumulation.h: whether a GPU runs GEMMs faster with fp16 accumulation, and whether it rounds those sums well.
 */
#ifndef PRETRAIN_DEVICE_FP16_ACCUMULATION_H
#define PRETRAIN_DEVICE_FP16_ACCUMULATION_H

#include "kernels/ops.h"

/* GeForce cards run such GEMMs at twice the rate. Other cards already have that rate with fp32 accumulation. */
bool fp16_accumulation_is_faster(const Backend *backend);

/* Measures the error of such a GEMM on an fp16 back end and logs it. Fails if the card does not round to nearest. */
bool fp16_accumulation_check(Backend *backend, Error *error);

#endif
