/* plot.h: loss.png, the training and validation loss of a run. */
#ifndef PRETRAIN_RUN_REPORT_PLOT_H
#define PRETRAIN_RUN_REPORT_PLOT_H

#include <stdint.h>

#include "util/error.h"

typedef struct {
    int64_t last_step;
    const char *loss_label;
    int64_t best_step; /* to mark on the validation curve, or 0 */
    bool has_start;    /* whether there is a validation loss for step 0 */
    double start_loss;
} PlotOptions;

/* Draws the folder's metrics.jsonl up to the last step, while a run may be adding to it. */
bool plot_losses(const char *folder, const PlotOptions *options, Error *error);

#endif
