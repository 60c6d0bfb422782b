/* pack.c: copying matrices into the panels of microkernel.h, converting their elements on the way. */
#include "kernels/cpu/simd/microkernel.h"

/* Each packer is compiled for each format, which is a constant inside it. */
typedef struct {
    bool bf16, bf16_dot;
} Format;

/* How many rows of a source are read side by side, so that their cache misses overlap. */
enum { STREAMS = LANES > 8 ? LANES / 2 : LANES };

/* LANES words of one line, from word `word` on, of a source that is not transposed. */
INLINE Words load_along(const Matrix *source, Format format, int line, int word, int depth)
{
    const int k = format.bf16_dot ? 2 * word : word, count = depth - k;
    const void *from = tensor_at(source->data, line * source->stride + k, format.bf16);
    if (!format.bf16_dot)
        return (Words)tensor_load(from, 0, count, format.bf16);
    if (format.bf16)
        return count >= 2 * LANES ? words_load(from) : load_part(from, 2 * count);
    return vector_pair_neighbours(tensor_load(from, 0, count, false), tensor_load(from, LANES, count - LANES, false));
}

/* One word of each of `count` lines, from `line` on, of a transposed source. */
INLINE Words load_across(const Matrix *source, Format format, int line, int count, int word, int depth)
{
    const int k = format.bf16_dot ? 2 * word : word;
    const int64_t index = k * source->stride + line;
    const Vector first = k < depth ? tensor_load(source->data, index, count, format.bf16) : (Vector){0};
    if (!format.bf16_dot)
        return (Words)first;
    const Vector second =
        k + 1 < depth ? tensor_load(source->data, index + source->stride, count, format.bf16) : (Vector){0};
    return format.bf16 ? (Words)first >> 16 | (Words)second : vector_pair_lanes(first, second);
}

INLINE void pack_left_along(Packed packed, Matrix source, Format format, int depth)
{
    for (int line = 0; line < packed.lines; line += TILE_ROWS) {
        uint32_t *to = packed.words + line / TILE_ROWS * left_panel_words(packed.depth_words);
        for (int word = 0; word < packed.depth_words; word += LANES) {
            UNROLLED
            for (int i = line; i < line + TILE_ROWS; i++, to += LANES)
                words_store(to, i < packed.lines ? load_along(&source, format, i, word, depth) : (Words){0});
        }
    }
}

/* Stores write whole vectors, and the next word's store overwrites the excess. Loads also read whole vectors wherever
 * the source has more data, because values past the last line only affect tile rows that are never stored. */
INLINE void pack_left_across(Packed packed, Matrix source, Format format, int depth)
{
    for (int word = 0; word < packed.depth_words; word++) {
        uint32_t *to = packed.words + word * TILE_ROWS;
        const bool has_more_depth = (word + 1) * (format.bf16_dot ? 2 : 1) < depth && source.stride >= 2 * LANES;
        const int readable = packed.lines + (has_more_depth ? 2 * LANES : 0);
        for (int line = 0; line < packed.lines; line += TILE_ROWS, to += left_panel_words(packed.depth_words)) {
            UNROLLED
            for (int i = 0; i < TILE_ROWS; i += LANES)
                words_store(to + i, load_across(&source, format, line + i, readable - line - i, word, depth));
        }
    }
}

INLINE uint32_t *right_column(Packed packed, int line)
{
    return packed.words + (int64_t)(line / TILE_COLUMNS) * TILE_COLUMNS * packed.depth_words + line % TILE_COLUMNS;
}

INLINE void pack_right_along(Packed packed, Matrix source, Format format, int depth)
{
    for (int line = 0; line < round_up(packed.lines, TILE_COLUMNS); line += LANES) {
        uint32_t *to = right_column(packed, line);
        for (int word = 0; word < packed.depth_words; word += LANES) {
            Words block[LANES];
            UNROLLED
            for (int i = 0; i < LANES; i++)
                block[i] = line + i < packed.lines ? load_along(&source, format, line + i, word, depth) : (Words){0};
            words_transpose(block);
            UNROLLED
            for (int i = 0; i < LANES; i++, to += TILE_COLUMNS)
                words_store(to, block[i]);
        }
    }
}

INLINE void pack_right_across(Packed packed, Matrix source, Format format, int depth)
{
    for (int word = 0; word < packed.depth_words; word += STREAMS) {
        for (int line = 0; line < round_up(packed.lines, TILE_COLUMNS); line += LANES) {
            uint32_t *to = right_column(packed, line) + word * TILE_COLUMNS;
            UNROLLED
            for (int i = 0; i < STREAMS; i++, to += TILE_COLUMNS)
                words_store(to, load_across(&source, format, line, packed.lines - line, word + i, depth));
        }
    }
}

INLINE void pack_format(Packed packed, Matrix source, Format format, int depth, bool left)
{
    if (left && source.transposed)
        pack_left_across(packed, source, format, depth);
    else if (left)
        pack_left_along(packed, source, format, depth);
    else if (source.transposed)
        pack_right_across(packed, source, format, depth);
    else
        pack_right_along(packed, source, format, depth);
}

INLINE Packed pack(uint32_t *words, Matrix source, int lines, int depth, bool bf16_dot, bool left)
{
    const Packed packed = {words, lines, packed_depth_words(depth, bf16_dot), bf16_dot, source.transposed};
    if (HAS_BF16_DOT && bf16_dot && source.bf16)
        pack_format(packed, source, (Format){true, true}, depth, left);
    else if (HAS_BF16_DOT && bf16_dot)
        pack_format(packed, source, (Format){false, true}, depth, left);
    else if (source.bf16)
        pack_format(packed, source, (Format){true, false}, depth, left);
    else
        pack_format(packed, source, (Format){false, false}, depth, left);
    return packed;
}

Packed pack_left(uint32_t *words, Matrix source, int lines, int depth, bool bf16_dot)
{
    return pack(words, source, lines, depth, bf16_dot, true);
}

Packed pack_right(uint32_t *words, Matrix source, int lines, int depth, bool bf16_dot)
{
    return pack(words, source, lines, depth, bf16_dot, false);
}
