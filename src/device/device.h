/* device.h: opening the device that a config asks for, and telling the user which it is. */
#ifndef PRETRAIN_DEVICE_DEVICE_H
#define PRETRAIN_DEVICE_DEVICE_H

#include "config/config.h"
#include "ranks/placement.h"

/* Opens this rank's device, and prints the line that names it and the precision. Stores the GPU's number, or
 * DEVICE_CPU, in `device`. With `rotary`, the start-up check of attention covers rotary positions too. */
Backend *device_open(const Config *config, const Placement *placement, bool rotary, int *device, Error *error);

/* A card's dense tensor-core FLOP/s with fp32 accumulation, by the name that CUDA gives it. 0 for an unknown card, a
 * CPU or fp32. */
double device_peak_flops(const char *name, Precision precision);

#endif
