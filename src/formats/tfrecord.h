/* tfrecord.h: TensorFlow's framing. A record is its length (8 bytes), a checksum of the length (4), its data, and a
 * checksum of the data (4). */
#ifndef PRETRAIN_FORMATS_TFRECORD_H
#define PRETRAIN_FORMATS_TFRECORD_H

#include <stdint.h>

enum { TFRECORD_LENGTH_BYTES = 8, TFRECORD_CHECKSUM_BYTES = 4 };
/* Protocol buffers' wire types. */
enum { WIRE_VARINT = 0, WIRE_FIXED_64 = 1, WIRE_BYTES = 2, WIRE_FIXED_32 = 5 };

uint32_t tfrecord_checksum(const void *bytes, int64_t size_bytes);

#endif
