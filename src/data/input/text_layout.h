/* text_layout.h: what the lines of plain text say about its layout. */
#ifndef PRETRAIN_DATA_INPUT_TEXT_LAYOUT_H
#define PRETRAIN_DATA_INPUT_TEXT_LAYOUT_H

#include "util/text.h"

/* The number of the format of plain text that fits the bulk of the sample. If that is a document a line in spite of
 * a few gaps, stores how many there are. */
int text_layout_detect(Text sample, char line_end, int64_t *stray_gaps);
/* Whether the text is largely not ASCII, and its lines were broken to fit a page. */
bool text_layout_wraps_other_script(Text sample, char line_end);

/* These take a trimmed line that is not empty. */

/* WikiText's `= Title =`, but not `= = Section = =`. */
bool text_layout_is_title(Text line);
/* Whether it ends in a comma, or in a letter that is not a capital, of any script. */
bool text_layout_is_open(Text line);

#endif
