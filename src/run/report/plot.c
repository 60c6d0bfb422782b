/* plot.c: the steps are gathered into a fixed number of bins, so a run of any length takes the same memory. */
#include "run/report/plot.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/canvas.h"
#include "run/report/metrics.h"
#include "util/memory.h"
#include "util/quote.h"
#include "util/units.h"

enum { WIDTH = 1280, HEIGHT = 680, LEFT = 96, RIGHT = WIDTH - 64, TOP = 116, BOTTOM = HEIGHT - 92, BINS = 560 };
enum { MOST_DOTS = 60, SMOOTHED_FROM = 40, STEP_TICKS = 7, LOSS_TICKS = 7, TITLE_Y = 40 };
enum { BLUE = 0x1F6FB5, PALE_BLUE = 0xB3D1EB, ORANGE = 0xE2701A, BLACK = 0x20242A, GREY = 0x5C6470, GRID = 0xE4E7EB };
enum { GREEN = 0x1B8A4B, WHITE = 0xFFFFFF };

static const Pen title_pen = {BLACK, 32}, label_pen = {GREY, 23}, legend_pen = {BLACK, 23};

/* Sums by bin while the file is read; then the means of the bins that have any, in order. */
typedef struct {
    Point points[BINS + 1]; /* the first bin is for step 0 */
    int weights[BINS + 1], count;
    double last;
} Curve;

typedef struct {
    PlotOptions options;
    Curve training, validation;
    Point best;         /* x is 0 without one */
    double least, most; /* the ends of the loss axis */
} Plot;

static void add_loss(Curve *curve, int64_t step, int64_t last_step, double loss)
{
    if (!isfinite(loss) || step < 0 || step > last_step)
        return;
    const int64_t bin = step ? 1 + (step - 1) * BINS / last_step : 0;
    curve->points[bin].x += (double)step;
    curve->points[bin].y += loss;
    curve->weights[bin]++;
    curve->last = loss;
}

static void add_line(const LoggedStep *line, void *context)
{
    Plot *plot = context;
    add_loss(&plot->training, line->step, plot->options.last_step, line->loss);
    add_loss(&plot->validation, line->step, plot->options.last_step, line->eval_loss);
    if (line->step == plot->options.best_step && isfinite(line->eval_loss)) {
        plot->best = (Point){(double)line->step, line->eval_loss};
        plot->least = fmin(plot->least, line->eval_loss);
    }
}

static void take_means(Plot *plot, Curve *curve)
{
    for (int bin = 0; bin <= BINS; bin++) {
        if (!curve->weights[bin])
            continue;
        const Point mean = {curve->points[bin].x / curve->weights[bin], curve->points[bin].y / curve->weights[bin]};
        curve->points[curve->count++] = mean;
        plot->least = fmin(plot->least, mean.y);
        plot->most = fmax(plot->most, mean.y);
    }
}

static Point place(const Plot *plot, Point value)
{
    return (Point){LEFT + (RIGHT - LEFT) * value.x / (double)plot->options.last_step,
                   BOTTOM - (BOTTOM - TOP) * (value.y - plot->least) / (plot->most - plot->least)};
}

static void draw_axes(Canvas *canvas, Plot *plot)
{
    const double loss_tick = units_round_up(fmax(plot->most - plot->least, 0.01 * (1 + plot->most)) / LOSS_TICKS);
    const double first = floor(plot->least / loss_tick), last = floor(plot->most / loss_tick) + 1;
    plot->least = first * loss_tick;
    plot->most = last * loss_tick;
    for (int i = 0; first + i <= last; i++) {
        const double loss = (first + i) * loss_tick, y = round(place(plot, (Point){0, loss}).y);
        canvas_line(canvas, (Point[]){{LEFT, y}, {RIGHT, y}}, 2, (Pen){i ? GRID : GREY, 2});
        canvas_text(canvas, (Point){LEFT - 14, y}, 1, units_real(loss, loss < 1e4 ? 4 : 2, "").text, label_pen);
    }
    const int64_t step_tick = llround(units_round_up(fmax((double)plot->options.last_step / STEP_TICKS, 1)));
    for (int64_t step = 0; step <= plot->options.last_step; step += step_tick) {
        const double x = round(place(plot, (Point){(double)step, 0}).x);
        canvas_line(canvas, (Point[]){{x, step ? BOTTOM : TOP}, {x, BOTTOM + 7}}, 2, (Pen){GREY, 2});
        canvas_text(canvas, (Point){x, BOTTOM + 27}, 0.5, units_count(step).text, label_pen);
    }
    canvas_text(canvas, (Point){(LEFT + RIGHT) / 2.0, HEIGHT - 28}, 0.5, "optimizer step", label_pen);
    canvas_text(canvas, (Point){LEFT, TOP - 30}, 0, plot->options.loss_label, label_pen);
}

/* Each point is the mean of those within `radius` of it. The window narrows at the ends, so that it lags at neither. */
static void draw_curve(Canvas *canvas, const Plot *plot, const Curve *curve, int radius, Pen pen, bool dots)
{
    Point placed[BINS + 1];
    for (int i = 0; i < curve->count; i++) {
        const int near = (int)min_i64(radius, min_i64(i / 2, curve->count - 1 - i));
        double sum = 0;
        for (int j = i - near; j <= i + near; j++)
            sum += curve->points[j].y;
        placed[i] = place(plot, (Point){curve->points[i].x, sum / (2 * near + 1)});
        if (dots)
            canvas_line(canvas, &placed[i], 1, (Pen){pen.color, 3.2 * pen.size});
    }
    canvas_line(canvas, placed, curve->count, pen);
}

static UnitText loss_text(double loss)
{
    UnitText result;
    snprintf(result.text, sizeof result.text, loss < 1e4 ? "%.2f" : "%.2g", loss);
    return result;
}

/* Returns the right edge for the next entry, which goes to its left. */
static double draw_legend_entry(Canvas *canvas, double right, const char *name, const Curve *curve, Pen pen)
{
    if (!curve->count)
        return right;
    char text[64];
    snprintf(text, sizeof text, "%s %s", name, loss_text(curve->last).text);
    const double y = TOP - 30, left = right - canvas_text(canvas, (Point){right, y}, 1, text, legend_pen);
    canvas_line(canvas, (Point[]){{left - 44, y}, {left - 12, y}}, 2, pen);
    return left - 80;
}

static void draw_ring(Canvas *canvas, Point centre)
{
    canvas_line(canvas, &centre, 1, (Pen){GREEN, 24});
    canvas_line(canvas, &centre, 1, (Pen){WHITE, 17});
    canvas_line(canvas, &centre, 1, (Pen){ORANGE, 11});
}

/* The label goes beside the title, where no curve can cross it. */
static void mark_best(Canvas *canvas, const Plot *plot)
{
    char *label =
        memory_format("best %s at step %s", loss_text(plot->best.y).text, units_count(plot->options.best_step).text);
    const double left = RIGHT - canvas_text(canvas, (Point){RIGHT, TITLE_Y}, 1, label, legend_pen);
    draw_ring(canvas, (Point){left - 26, TITLE_Y});
    draw_ring(canvas, place(plot, plot->best));
    free(label);
}

static void draw(Canvas *canvas, Plot *plot, const char *title)
{
    const Pen training = {BLUE, 3.5}, validation = {ORANGE, 3.5};
    const int radius = plot->training.count / SMOOTHED_FROM;
    canvas_text(canvas, (Point){LEFT, TITLE_Y}, 0, title, title_pen);
    draw_axes(canvas, plot);
    if (radius)
        draw_curve(canvas, plot, &plot->training, 0, (Pen){PALE_BLUE, 2}, false);
    draw_curve(canvas, plot, &plot->training, radius, training, plot->training.count == 1);
    draw_curve(canvas, plot, &plot->validation, 0, validation, plot->validation.count <= MOST_DOTS);
    const double right = draw_legend_entry(canvas, RIGHT, "validation", &plot->validation, validation);
    draw_legend_entry(canvas, right, "training", &plot->training, training);
    if (plot->best.x > 0)
        mark_best(canvas, plot);
}

bool plot_losses(const char *folder, const PlotOptions *options, Error *error)
{
    Plot plot = {.options = *options, .least = INFINITY, .most = -INFINITY};
    if (options->has_start)
        add_loss(&plot.validation, 0, options->last_step, options->start_loss);
    if (!metrics_read(folder, add_line, &plot, error))
        return false;
    take_means(&plot, &plot.training);
    take_means(&plot, &plot.validation);
    if (plot.least > plot.most)
        return true;
    Canvas *canvas = canvas_create(WIDTH, HEIGHT);
    char *path = memory_format("%s/loss.png", folder);
    char *title = quote_for_terminal(text_of(basename(folder)));
    draw(canvas, &plot, title);
    free(title);
    const bool ok = canvas_save(canvas, path, error);
    free(path);
    canvas_destroy(canvas);
    return ok;
}
