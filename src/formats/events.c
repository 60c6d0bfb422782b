/* events.c: a file of TFRecords, each an Event of TensorBoard's event.proto. */
#include "formats/events.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "formats/tfrecord.h"
#include "util/memory.h"

enum { EVENT_WALL_TIME = 1, EVENT_STEP = 2, EVENT_FILE_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION_LOG = 7 };
enum { SUMMARY_VALUE = 1, VALUE_TAG = 1, VALUE_NUMBER = 2, SESSION_STATUS = 1, STATUS_START = 1 };

struct Events {
    char *path;
    FILE *file;
};

typedef struct {
    uint8_t bytes[EVENTS_MOST_SCALARS * (EVENTS_LONGEST_TAG + 16)];
    size_t size;
} Message;

static void put(Message *message, const void *bytes, size_t size)
{
    assert(size <= sizeof message->bytes - message->size);
    memcpy(message->bytes + message->size, bytes, size);
    message->size += size;
}

static void put_varint(Message *message, uint64_t value)
{
    do {
        const uint8_t byte = (uint8_t)((value & 0x7F) | (value > 0x7F ? 0x80 : 0));
        put(message, &byte, 1);
    } while (value >>= 7);
}

static void put_integer(Message *message, int field, uint64_t value)
{
    put_varint(message, (uint64_t)field << 3 | WIRE_VARINT);
    put_varint(message, value);
}

static void put_field(Message *message, int field, int wire_type, const void *bytes, size_t size)
{
    put_varint(message, (uint64_t)field << 3 | (uint64_t)wire_type);
    if (wire_type == WIRE_BYTES)
        put_varint(message, size);
    put(message, bytes, size);
}

static struct timespec wall_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now;
}

static bool write_failed(const Events *events, Error *error)
{
    return error_set(error, ERROR_SYSTEM, "%s: cannot write it: %s", events->path, strerror(errno));
}

static void write_checked(FILE *file, const void *bytes, size_t size)
{
    const uint32_t checksum = tfrecord_checksum(bytes, (int64_t)size);
    fwrite(bytes, 1, size, file);
    fwrite(&checksum, 1, sizeof checksum, file);
}

static bool write_event(Events *events, int64_t step, int field, const void *bytes, size_t size, Error *error)
{
    const struct timespec now = wall_time();
    const double seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    Message event = {0};
    put_field(&event, EVENT_WALL_TIME, WIRE_FIXED_64, &seconds, sizeof seconds);
    put_integer(&event, EVENT_STEP, (uint64_t)step);
    put_field(&event, field, WIRE_BYTES, bytes, size);
    const uint64_t length = event.size;
    write_checked(events->file, &length, TFRECORD_LENGTH_BYTES);
    write_checked(events->file, event.bytes, event.size);
    return fflush(events->file) == 0 || write_failed(events, error);
}

Events *events_open(const char *folder, int64_t first_step, Error *error)
{
    static const char version[] = "brain.Event:2";
    const struct timespec now = wall_time();
    Message start = {0};
    put_integer(&start, SESSION_STATUS, STATUS_START);
    Events *events = memory_allocate(1, sizeof *events);
    /* TensorBoard reads the files in the order of their names. */
    events->path = memory_format("%s/events.out.tfevents.%010lld.%09ld", folder, (long long)now.tv_sec, now.tv_nsec);
    events->file = fopen(events->path, "wxe");
    if ((events->file || write_failed(events, error)) &&
        write_event(events, 0, EVENT_FILE_VERSION, version, strlen(version), error) &&
        write_event(events, first_step, EVENT_SESSION_LOG, start.bytes, start.size, error))
        return events;
    events_close(events);
    return NULL;
}

void events_close(Events *events)
{
    if (!events)
        return;
    if (events->file)
        fclose(events->file);
    free(events->path);
    free(events);
}

bool events_write(Events *events, int64_t step, const Scalar *scalars, int count, Error *error)
{
    Message summary = {0};
    for (const Scalar *scalar = scalars; scalar < scalars + count; scalar++) {
        const float number = (float)scalar->value;
        if (!isfinite(number))
            continue;
        Message value = {0};
        put_field(&value, VALUE_TAG, WIRE_BYTES, scalar->tag, strlen(scalar->tag));
        put_field(&value, VALUE_NUMBER, WIRE_FIXED_32, &number, sizeof number);
        put_field(&summary, SUMMARY_VALUE, WIRE_BYTES, value.bytes, value.size);
    }
    return write_event(events, step, EVENT_SUMMARY, summary.bytes, summary.size, error);
}
