/* byte_level.h: GPT-2's alphabet, which spells each of the 256 bytes as a printable character. A space is U+0120. */
#ifndef PRETRAIN_TOKENIZER_BYTE_LEVEL_H
#define PRETRAIN_TOKENIZER_BYTE_LEVEL_H

#include "util/base.h"

/* The bytes that Latin-1 does not print get the code points from 256 on, in order: up to a space, from DEL to the
 * no-break space, and the soft hyphen. */
enum { BYTE_LEVEL_DELETE = 0x121, BYTE_LEVEL_SOFT_HYPHEN = 0x143 };

/* Writes the byte's character as UTF-8, and returns its length. */
static inline int byte_level_spell(uint8_t byte, char spelling[2])
{
    const int code = byte <= ' '                    ? 0x100 + byte
                     : byte >= 0x7F && byte <= 0xA0 ? BYTE_LEVEL_DELETE + byte - 0x7F
                     : byte == 0xAD                 ? BYTE_LEVEL_SOFT_HYPHEN
                                                    : byte;
    spelling[0] = (char)(code < 0x80 ? code : 0xC0 | code >> 6);
    spelling[1] = (char)(0x80 | (code & 0x3F));
    return code < 0x80 ? 1 : 2;
}

/* -1 for a character outside the alphabet. */
static inline int byte_level_byte(int32_t code)
{
    if (code < 0x100)
        return code <= ' ' || (code >= 0x7F && code <= 0xA0) || code == 0xAD ? -1 : code;
    if (code >= BYTE_LEVEL_SOFT_HYPHEN)
        return code == BYTE_LEVEL_SOFT_HYPHEN ? 0xAD : -1;
    return code < BYTE_LEVEL_DELETE ? code - 0x100 : code - BYTE_LEVEL_DELETE + 0x7F;
}

#endif
