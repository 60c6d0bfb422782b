/* slurm.h: what Slurm's variables say about this process. */
#ifndef PRETRAIN_RANKS_SLURM_H
#define PRETRAIN_RANKS_SLURM_H

#include <stddef.h>

/* The shell of `srun --pty` is task 0 of its step, and whatever it starts inherits that task's variables. */
typedef enum {
    SLURM_TASK,  /* the variables, if there are any, are this process's own: every task runs this command */
    SLURM_SHELL, /* the command was typed into that shell */
    SLURM_BATCH  /* it is in a batch script that was submitted from that shell */
} SlurmOrigin;

SlurmOrigin slurm_origin(void);
/* The name of the step's first node. */
void slurm_first_host(char *host, size_t size_bytes);
/* The number of the step's tasks on this node, at most `ranks`, or 0 if Slurm does not say. */
int slurm_local_ranks(int ranks);

#endif
