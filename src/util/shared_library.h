/* shared_library.h: libraries that only some inputs need. Each is opened when first needed, so that the binary starts
 * on a machine without it. */
#ifndef PRETRAIN_UTIL_SHARED_LIBRARY_H
#define PRETRAIN_UTIL_SHARED_LIBRARY_H

#include "util/error.h"

/* For a list macro of function names: LIST(SHARED_POINTER) declares a struct's members, and LIST(SHARED_NAME) fills
 * `names`. */
#define SHARED_POINTER(name) __typeof__(name) *(name);
#define SHARED_NAME(name) #name,

/* The packages of `make dist` have the decompressors linked in, so that they read every input on a bare system. There
 * the struct starts full, and the library open. */
#ifdef LINKED_DECOMPRESSORS
#define SHARED_ADDRESS(name) name,
#define SHARED_IS_LINKED true
#else
#define SHARED_ADDRESS(name) NULL,
#define SHARED_IS_LINKED false
#endif

typedef struct {
    const char *file;         /* such as "libsnappy.so.1" */
    const char *package;      /* Debian's name for it */
    const char *const *names; /* of its functions, and then NULL */
    void *functions;          /* a struct with a pointer for each name, in that order */
    const char *other_file;   /* tried if `file` is missing; may be NULL */
    bool is_open;
} SharedLibrary;

/* Fills `functions`, once. Any thread may call it. The library stays open until the process ends. The message does not
 * name the input that needs it. */
bool shared_library_open(SharedLibrary *library, Error *error);

#endif
