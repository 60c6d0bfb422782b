/* canvas.h: antialiased lines and text on a white image, saved as a PNG. Pixels count from the top left. */
#ifndef PRETRAIN_FORMATS_CANVAS_H
#define PRETRAIN_FORMATS_CANVAS_H

#include <stdint.h>

#include "util/error.h"

typedef struct Canvas Canvas;

typedef struct {
    double x, y;
} Point;

typedef struct {
    uint32_t color; /* 0xRRGGBB */
    double size;    /* a line's thickness, or the height of a line of text */
} Pen;

Canvas *canvas_create(int width, int height);
void canvas_destroy(Canvas *canvas);

/* Joins the points, with round ends. One point gives a dot. */
void canvas_line(Canvas *canvas, const Point *points, int count, Pen pen);
/* `at` is level with the middle of the capitals. `align` is 0 for text that starts there, 0.5 for text centred on it
 * and 1 for text that ends there. The text is UTF-8. Returns the width. */
double canvas_text(Canvas *canvas, Point at, double align, const char *text, Pen pen);

bool canvas_save(const Canvas *canvas, const char *path, Error *error);

#endif
