/* fp16_accumulation.h: whether a card gains from products that sum in fp16, and whether it rounds those sums well. */
#ifndef PRETRAIN_DEVICE_FP16_ACCUMULATION_H
#define PRETRAIN_DEVICE_FP16_ACCUMULATION_H

#include "kernels/ops.h"

/* GeForce cards run such products at twice the rate. Other cards already have that rate with fp32 sums. */
bool fp16_accumulation_is_faster(const Backend *backend);

/* Measures the error of such a product on an fp16 back end, says it, and refuses a card that does not round to nearest.
 */
bool fp16_accumulation_check(Backend *backend, Error *error);

#endif
