/* canvas.c: text is set in the TrueType font that was linked into the binary, so none need be installed to run it. */
#include "formats/canvas.h"

#include <math.h>
#include <stb/stb_image_write.h>
#include <stb/stb_truetype.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "util/base.h"
#include "util/file.h"
#include "util/memory.h"

enum { CHANNELS = 3, PNG_FILTER_NONE = 0, PIECE_PIXELS = 8 };

/* In font.S. */
extern const uint8_t canvas_font[];

struct Canvas {
    int width, height;
    uint8_t *pixels;
    uint8_t *coverage; /* of the line being drawn, so that its joints are not blended twice */
    stbtt_fontinfo font;
};

Canvas *canvas_create(int width, int height)
{
    const int64_t count = (int64_t)width * height;
    Canvas *canvas = memory_allocate(1, sizeof *canvas);
    *canvas = (Canvas){.width = width,
                       .height = height,
                       .pixels = memset(memory_allocate(count, CHANNELS), UINT8_MAX, (size_t)count * CHANNELS),
                       .coverage = memory_allocate(count, 1)};
    stbtt_InitFont(&canvas->font, canvas_font, 0);
    return canvas;
}

void canvas_destroy(Canvas *canvas)
{
    free(canvas->coverage);
    free(canvas->pixels);
    free(canvas);
}

static void blend(Canvas *canvas, int x, int y, uint32_t color, int coverage)
{
    if (x < 0 || y < 0 || x >= canvas->width || y >= canvas->height)
        return;
    uint8_t *pixel = canvas->pixels + ((int64_t)y * canvas->width + x) * CHANNELS;
    for (int i = 0; i < CHANNELS; i++)
        pixel[i] = (uint8_t)(pixel[i] + ((int)(color >> (16 - 8 * i) & 0xFF) - pixel[i]) * coverage / UINT8_MAX);
}

static double distance_to_segment(Point point, Point from, Point to)
{
    const double dx = to.x - from.x, dy = to.y - from.y, px = point.x - from.x, py = point.y - from.y;
    const double along = fmin(fmax((px * dx + py * dy) / fmax(dx * dx + dy * dy, 1e-12), 0), 1);
    return sqrt((px - along * dx) * (px - along * dx) + (py - along * dy) * (py - along * dy));
}

/* The first pass records how much of each pixel the segment covers. The second, `blending`, colours those pixels. */
static void visit_segment(Canvas *canvas, Point from, Point to, Pen pen, bool blending)
{
    const double radius = pen.size / 2 + 0.5;
    const int left = (int)fmax(fmin(from.x, to.x) - radius, 0), top = (int)fmax(fmin(from.y, to.y) - radius, 0);
    const int right = (int)fmin(fmax(from.x, to.x) + radius + 1, canvas->width);
    const int bottom = (int)fmin(fmax(from.y, to.y) + radius + 1, canvas->height);
    for (int y = top; y < bottom; y++) {
        for (int x = left; x < right; x++) {
            uint8_t *coverage = &canvas->coverage[(int64_t)y * canvas->width + x];
            if (blending) {
                blend(canvas, x, y, pen.color, *coverage);
                *coverage = 0;
            } else {
                const double inside = radius - distance_to_segment((Point){x + 0.5, y + 0.5}, from, to);
                *coverage = (uint8_t)fmax(*coverage, UINT8_MAX * fmin(inside, 1));
            }
        }
    }
}

/* Splits a long diagonal segment, whose bounding box would be mostly empty. */
static void visit_pieces(Canvas *canvas, Point from, Point to, Pen pen, bool blending)
{
    const int pieces = 1 + (int)fmin(fmin(fabs(to.x - from.x), fabs(to.y - from.y)), canvas->height) / PIECE_PIXELS;
    const double dx = (to.x - from.x) / pieces, dy = (to.y - from.y) / pieces;
    for (int i = 0; i < pieces; i++)
        visit_segment(canvas, (Point){from.x + i * dx, from.y + i * dy},
                      (Point){from.x + (i + 1) * dx, from.y + (i + 1) * dy}, pen, blending);
}

void canvas_line(Canvas *canvas, const Point *points, int count, Pen pen)
{
    for (int blending = 0; blending < 2; blending++)
        for (int i = 0; i < count; i++)
            visit_pieces(canvas, points[i ? i - 1 : 0], points[i], pen, blending);
}

static void draw_glyph(Canvas *canvas, int32_t character, float scale, Point origin, uint32_t color)
{
    int width = 0, height = 0, left = 0, top = 0;
    const double column = floor(origin.x);
    uint8_t *bitmap = stbtt_GetCodepointBitmapSubpixel(&canvas->font, scale, scale, (float)(origin.x - column), 0,
                                                       character, &width, &height, &left, &top);
    for (int i = 0; bitmap && i < width * height; i++)
        blend(canvas, (int)column + left + i % width, (int)lround(origin.y) + top + i / width, color, bitmap[i]);
    stbtt_FreeBitmap(bitmap, NULL);
}

/* Returns the text's width, and only measures it unless `drawing`. */
static double lay_out_text(Canvas *canvas, Point at, const char *text, Pen pen, bool drawing)
{
    const float scale = stbtt_ScaleForPixelHeight(&canvas->font, (float)pen.size);
    double width = 0;
    for (const uint8_t *rest = (const uint8_t *)text; *rest;) {
        int32_t character = 0;
        rest += max_i64(utf8proc_iterate(rest, -1, &character), 1);
        character = character < 0 ? '?' : character;
        int advance = 0;
        stbtt_GetCodepointHMetrics(&canvas->font, character, &advance, NULL);
        if (drawing)
            draw_glyph(canvas, character, scale, (Point){at.x + width, at.y + 0.31 * pen.size}, pen.color);
        width += (double)scale * advance;
    }
    return width;
}

double canvas_text(Canvas *canvas, Point at, double align, const char *text, Pen pen)
{
    at.x -= align * lay_out_text(canvas, at, text, pen, false);
    return lay_out_text(canvas, at, text, pen, true);
}

typedef struct {
    const char *path;
    Error *error;
    bool saved;
} Destination;

static void save_bytes(void *context, void *bytes, int size_bytes)
{
    Destination *destination = context;
    destination->saved = file_write(destination->path, bytes, size_bytes, destination->error);
}

bool canvas_save(const Canvas *canvas, const char *path, Error *error)
{
    Destination destination = {path, error, false};
    stbi_write_force_png_filter = PNG_FILTER_NONE; /* trying all five takes most of the time */
    if (!stbi_write_png_to_func(save_bytes, &destination, canvas->width, canvas->height, CHANNELS, canvas->pixels, 0))
        return error_set(error, ERROR_SYSTEM, "%s: there is too little memory to compress it", path);
    return destination.saved;
}
