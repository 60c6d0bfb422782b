/* plot.h: loss.png, the training and validation loss of a run. */
#ifndef PRETRAIN_RUN_REPORT_PLOT_H
#define PRETRAIN_RUN_REPORT_PLOT_H

#include <stdint.h>

#include "util/error.h"

/* Draws the folder's metrics.jsonl up to `last_step`, while a run may be adding to it. */
bool plot_losses(const char *folder, int64_t last_step, const char *loss_label, Error *error);

#endif
