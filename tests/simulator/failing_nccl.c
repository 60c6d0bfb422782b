/* failing_nccl.c: a mock libnccl.so.2 that fails to connect, with the result in $NCCL_RESULT and the last error in
 * $NCCL_REASON. Built with -DOLD, it is a version from before ncclGetLastError. */
#include <stdlib.h>

#define DEFINE(name, result)                                                                                           \
    int name(void);                                                                                                    \
    int name(void)                                                                                                     \
    {                                                                                                                  \
        return result;                                                                                                 \
    }

static int chosen_result(void)
{
    const char *text = getenv("NCCL_RESULT");
    return text ? (int)strtol(text, NULL, 10) : 0;
}

DEFINE(ncclGetVersion, 0)
DEFINE(ncclGetUniqueId, 0)
DEFINE(ncclCommInitRank, chosen_result())
DEFINE(ncclCommDestroy, 0)
DEFINE(ncclCommAbort, 0)
DEFINE(ncclAllReduce, 0)
DEFINE(ncclBroadcast, 0)

const char *ncclGetErrorString(void);
const char *ncclGetErrorString(void)
{
    return "mock error";
}

#ifndef OLD
const char *ncclGetLastError(void);
const char *ncclGetLastError(void)
{
    return getenv("NCCL_REASON");
}
#endif
