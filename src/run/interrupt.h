/* interrupt.h: signals that ask a run to save and leave. */
#ifndef PRETRAIN_RUN_INTERRUPT_H
#define PRETRAIN_RUN_INTERRUPT_H

#include <stdbool.h>

/* For start-up, when there is nothing to save: SIGINT, SIGTERM and SIGUSR1 end the process with status 0. */
void interrupt_leave_at_once(void);
/* From now on they are only noted. A second Ctrl-C ends the process at once, as the
 * first says if this process `speaks`. */
void interrupt_catch(bool speaks);
/* The name of the signal that came, or NULL. */
const char *interrupt_pending(void);

#endif
