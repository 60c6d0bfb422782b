/* quote.h: users' text, made safe to show on a terminal or to paste into a shell. */
#ifndef PRETRAIN_UTIL_QUOTE_H
#define PRETRAIN_UTIL_QUOTE_H

#include "util/text.h"

/* A copy in which control characters and bytes that are not UTF-8 are written as \xNN. Line feeds and tabs stay. The
 * log and error messages pass through this already. The caller frees it. */
char *quote_for_terminal(Text text);

typedef struct {
    char text[2048];
} ShellWord;

/* One word that a shell reads back as `text`, for a command that a message suggests. Plain words stay as they are. Use
 * as quote_for_shell(path).text within one expression. */
ShellWord quote_for_shell(const char *text);

#endif
