/* device.h: opening the device that a config asks for, and telling the user which it is. */
#ifndef PRETRAIN_DEVICE_DEVICE_H
#define PRETRAIN_DEVICE_DEVICE_H

#include "config/config.h"
#include "ranks/placement.h"

/* Opens this rank's device, prints the line that names it and the precision, and stores what `auto` came to in both
 * keys. */
Backend *device_open(Config *config, const Placement *placement, Error *error);

/* A card's dense tensor-core FLOP/s with fp32 accumulation, by the name that CUDA gives it. 0 for an unknown card, a
 * CPU or fp32. */
double device_peak_flops(const char *name, Precision precision);

#endif
