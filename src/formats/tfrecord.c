/* tfrecord.c: CRC-32C, which zlib lacks, with TensorFlow's mask. */
#include "formats/tfrecord.h"

#include <pthread.h>

static uint32_t crc_table[256];
static pthread_once_t crc_table_made = PTHREAD_ONCE_INIT;

static void make_crc_table(void)
{
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t crc = byte;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 1 ^ (crc & 1 ? 0x82F63B78 : 0);
        crc_table[byte] = crc;
    }
}

uint32_t tfrecord_checksum(const void *bytes, int64_t size_bytes)
{
    pthread_once(&crc_table_made, make_crc_table);
    uint32_t crc = UINT32_MAX;
    for (int64_t i = 0; i < size_bytes; i++)
        crc = crc >> 8 ^ crc_table[(crc ^ ((const uint8_t *)bytes)[i]) & 0xFF];
    crc = ~crc;
    return (crc >> 15 | crc << 17) + 0xA282EAD8;
}
