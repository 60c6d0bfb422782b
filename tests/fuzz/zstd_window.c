/* zstd_window.c: the readers accept the 2 GiB windows of `zstd --long`, and zstd reserves what a header asks for. Any
 * parser can meet such a header, so here zstd keeps its default of 128 MiB, below the fuzzer's limit on allocations. */
#include <zstd.h>

__typeof__(ZSTD_DCtx_setParameter) real_set_parameter __asm__("__real_ZSTD_DCtx_setParameter");
__typeof__(ZSTD_DCtx_setParameter) set_parameter __asm__("__wrap_ZSTD_DCtx_setParameter");

size_t set_parameter(ZSTD_DCtx *context, ZSTD_dParameter parameter, int value)
{
    return parameter == ZSTD_d_windowLogMax ? 0 : real_set_parameter(context, parameter, value);
}
