/* machine.h: finding this machine's NVIDIA GPUs, and explaining why the requested `device` cannot be used. */
#ifndef PRETRAIN_DEVICE_MACHINE_H
#define PRETRAIN_DEVICE_MACHINE_H

#include "kernels/cuda/gpu.h"

typedef struct {
    GpuProbe cuda;
    const char *visible_devices; /* CUDA_VISIBLE_DEVICES, or NULL */
    int pci_gpus;                /* seen without any driver */
    int device_files;            /* /dev/nvidiaN */
    bool in_container;
    char hidden_gpus[1024]; /* if CUDA_VISIBLE_DEVICES hides all: what CUDA sees without it */
} Machine;

/* Writes the GPUs that CUDA would see without CUDA_VISIBLE_DEVICES, joined by '|', or leaves `text` empty. That takes a
 * child process: CUDA reads the variable only once, and nothing else numbers the GPUs as CUDA does. */
typedef void GpuLister(char *text, size_t size_bytes);

/* The command layer calls this first. Without a lister, `hidden_gpus` stays empty. */
void machine_set_gpu_lister(GpuLister *lister);

/* `root` goes before /sys and /dev; it is empty except in tests. */
Machine machine_inspect(GpuProbe cuda, const char *root);
/* Inspects this machine, and lists its hidden GPUs. */
Machine machine_survey(void);

/* Turns the value of the `device` key into a GPU's number or DEVICE_CPU, or else gives the cause and the fix. */
bool machine_choose(const Machine *machine, int wanted, int *chosen, Error *error);

#endif
