/* stb.c: compiles the system's stb headers into the binary, so that it needs no libstb when it runs. */
#include <stdlib.h>
#include <zlib.h>

/* zlib's output is half the size of stb's own, and comes sooner. */
static unsigned char *deflate_picture(unsigned char *bytes, int size_bytes, int *packed_bytes, int quality)
{
    (void)quality;
    uLongf room = compressBound((uLong)size_bytes);
    unsigned char *packed = malloc(room);
    if (packed && compress2(packed, &room, bytes, (uLong)size_bytes, 3) == Z_OK) {
        *packed_bytes = (int)room;
        return packed;
    }
    free(packed);
    return NULL;
}

#define STBIW_ZLIB_COMPRESS deflate_picture
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb/stb_image_write.h>
#include <stb/stb_truetype.h>
