/* interrupt.h: signals that ask a run to save and leave. */
#ifndef PRETRAIN_TRAIN_INTERRUPT_H
#define PRETRAIN_TRAIN_INTERRUPT_H

#include <stdbool.h>

/* From now on SIGINT, SIGTERM and SIGUSR1 are only noted. A second Ctrl-C ends the process at once, as the
 * first says if this process `speaks`. */
void interrupt_catch(bool speaks);
/* The name of the signal that came, or NULL. */
const char *interrupt_pending(void);

#endif
