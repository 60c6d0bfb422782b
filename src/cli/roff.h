/* roff.h: prints plain ASCII text to standard output, escaped for a manual page. */
#ifndef PRETRAIN_CLI_ROFF_H
#define PRETRAIN_CLI_ROFF_H

/* Prints `macros` as they are, and then the text and a newline. What stands between backquotes is set in bold. */
void roff_line(const char *macros, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Prints Arguments.examples as a display, with its commands broken anew to fit a page of 80 columns. */
void roff_examples(const char *examples);

#endif
