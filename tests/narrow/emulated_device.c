/* emulated_device.c: wraps device_open at link time, to make a `pretrain` whose CPU takes `precision = fp8` and
 * `fp16_accumulation = true`. */
#include "device/device.h"
#include "tests/narrow/emulation.h"
#include "util/log.h"

/* The linker checks no types, so these take the real declaration's. */
__typeof__(device_open) real_device_open __asm__("__real_device_open");
__typeof__(device_open) emulated_device_open __asm__("__wrap_device_open");

Backend *emulated_device_open(const Config *config, const Placement *placement, bool rotary, int *device, Error *error)
{
    const bool fp8 = config->precision == PRECISION_FP8;
    if (config->device != DEVICE_CPU || !(fp8 || config->fp16_accumulation))
        return real_device_open(config, placement, rotary, device, error);
    Config plain = *config;
    plain.precision = fp8 ? PRECISION_BF16 : PRECISION_FP32;
    plain.fp16_accumulation = false;
    Backend *backend = real_device_open(&plain, placement, rotary, device, error);
    if (!backend)
        return NULL;
    /* The loss scale stays where an fp16 run starts it. */
    if (fp8)
        emulate_fp8(backend);
    else
        emulate_fp16_accumulation(backend, exp2f(ceilf(log2f((float)config->batch_size * (float)config->seq_len))));
    log_info("emulating %s", fp8 ? "fp8" : "fp16 accumulation");
    return backend;
}
