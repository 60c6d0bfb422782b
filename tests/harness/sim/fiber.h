/* fiber.h: stacks that one host thread switches between. */
#ifndef PRETRAIN_HARNESS_FIBER_H
#define PRETRAIN_HARNESS_FIBER_H

typedef struct Fiber Fiber;

/* The stack that the program started on. */
Fiber *fiber_main(void);
/* `entry` begins at the first switch to the fiber and never returns. A fiber lives as long as the process. */
Fiber *fiber_create(void (*entry)(void));
void fiber_switch(Fiber *from, Fiber *to);

#endif
