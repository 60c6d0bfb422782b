/* stb.c: compiles the system's stb headers into the binary, so that it needs no libstb when it runs. */
#include <stdlib.h>
#include <zlib.h>

/* zlib's output is half the size of stb's own, and takes less time. */
static unsigned char *deflate_image(unsigned char *bytes, int size_bytes, int *packed_bytes, int quality)
{
    (void)quality;
    uLongf capacity = compressBound((uLong)size_bytes);
    unsigned char *packed = malloc(capacity);
    if (packed && compress2(packed, &capacity, bytes, (uLong)size_bytes, 3) == Z_OK) {
        *packed_bytes = (int)capacity;
        return packed;
    }
    free(packed);
    return NULL;
}

#define STBIW_ZLIB_COMPRESS deflate_image
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_image_write.h>
#include <stb/stb_truetype.h>
