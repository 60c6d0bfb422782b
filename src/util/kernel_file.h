/* kernel_file.h: numbers from the text files in /proc and /sys. */
#ifndef PRETRAIN_UTIL_KERNEL_FILE_H
#define PRETRAIN_UTIL_KERNEL_FILE_H

#include <stdint.h>

/* The number after `label` on the first line that starts with it, in FOLDER/NAME. It is `otherwise` if there is no such
 * file or line, or if the value is negative or a word such as "max". */
int64_t kernel_file_number(const char *folder, const char *name, const char *label, int64_t otherwise);

#endif
