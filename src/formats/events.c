/* events.c: a file of TFRecords, each an Event of TensorBoard's event.proto. */
#include "formats/events.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "formats/tfrecord.h"
#include "util/memory.h"

enum { EVENT_WALL_TIME = 1, EVENT_STEP = 2, EVENT_FILE_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION_LOG = 7 };
enum { SESSION_STATUS = 1, STATUS_START = 1 };
/* summary.proto and tensor.proto */
enum { SUMMARY_VALUE = 1, VALUE_TAG = 1, VALUE_NUMBER = 2, VALUE_TENSOR = 8, VALUE_METADATA = 9 };
enum { METADATA_PLUGIN = 1, PLUGIN_NAME = 1, PLUGIN_CONTENT = 2, TENSOR_TYPE = 1, TENSOR_STRING = 8, TYPE_STRING = 7 };
/* The hparams plugin's plugin_data.proto, whose values are google.protobuf.Value */
enum { HPARAMS_SESSION_START = 3, START_HPARAMS = 1, MAP_KEY = 1, MAP_VALUE = 2, HPARAM_NUMBER = 2, HPARAM_STRING = 3 };

struct Events {
    char *path;
    FILE *file;
};

/* Starts zeroed. put_message and write_event free the one that they are given. */
typedef struct {
    uint8_t *bytes;
    size_t size;
} Message;

static void put(Message *message, const void *bytes, size_t size)
{
    if (!size)
        return;
    message->bytes = memory_resize(message->bytes, (int64_t)(message->size + size), 1);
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

static void put_string(Message *message, int field, const char *text)
{
    put_field(message, field, WIRE_BYTES, text, strlen(text));
}

static void put_message(Message *message, int field, Message inner)
{
    put_field(message, field, WIRE_BYTES, inner.bytes, inner.size);
    free(inner.bytes);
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

static bool write_event(Events *events, int64_t step, int field, Message content, Error *error)
{
    const struct timespec now = wall_time();
    const double seconds = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
    Message event = {0};
    put_field(&event, EVENT_WALL_TIME, WIRE_FIXED_64, &seconds, sizeof seconds);
    put_integer(&event, EVENT_STEP, (uint64_t)step);
    put_message(&event, field, content);
    const uint64_t length = event.size;
    write_checked(events->file, &length, TFRECORD_LENGTH_BYTES);
    write_checked(events->file, event.bytes, event.size);
    free(event.bytes);
    return fflush(events->file) == 0 || write_failed(events, error);
}

static bool write_head(Events *events, int64_t first_step, Error *error)
{
    static const char version_text[] = "brain.Event:2";
    Message version = {0}, start = {0};
    put(&version, version_text, strlen(version_text));
    if (!write_event(events, 0, EVENT_FILE_VERSION, version, error))
        return false;
    put_integer(&start, SESSION_STATUS, STATUS_START);
    return write_event(events, first_step, EVENT_SESSION_LOG, start, error);
}

Events *events_open(const char *folder, int64_t first_step, Error *error)
{
    const struct timespec now = wall_time();
    Events *events = memory_allocate(1, sizeof *events);
    /* TensorBoard reads the files in the order of their names. */
    events->path = memory_format("%s/events.out.tfevents.%010lld.%09ld", folder, (long long)now.tv_sec, now.tv_nsec);
    events->file = fopen(events->path, "wxe");
    if ((events->file || write_failed(events, error)) && write_head(events, first_step, error))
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
        put_string(&value, VALUE_TAG, scalar->tag);
        put_field(&value, VALUE_NUMBER, WIRE_FIXED_32, &number, sizeof number);
        put_message(&summary, SUMMARY_VALUE, value);
    }
    return write_event(events, step, EVENT_SUMMARY, summary, error);
}

/* A value whose tensor is one string, for a plugin that also gets `content`. */
static Message plugin_value(const char *tag, const char *plugin_name, Message content, const char *text)
{
    Message plugin = {0}, metadata = {0}, tensor = {0}, value = {0};
    put_string(&plugin, PLUGIN_NAME, plugin_name);
    put_message(&plugin, PLUGIN_CONTENT, content);
    put_message(&metadata, METADATA_PLUGIN, plugin);
    put_integer(&tensor, TENSOR_TYPE, TYPE_STRING);
    put_string(&tensor, TENSOR_STRING, text);
    put_string(&value, VALUE_TAG, tag);
    put_message(&value, VALUE_TENSOR, tensor);
    put_message(&value, VALUE_METADATA, metadata);
    return value;
}

static Message hparam_entry(const Setting *setting)
{
    Message value = {0}, entry = {0};
    if (isnan(setting->number))
        put_string(&value, HPARAM_STRING, setting->text);
    else
        put_field(&value, HPARAM_NUMBER, WIRE_FIXED_64, &setting->number, sizeof setting->number);
    put_string(&entry, MAP_KEY, setting->name);
    put_message(&entry, MAP_VALUE, value);
    return entry;
}

bool events_write_settings(Events *events, int64_t step, const Setting *settings, int count, Error *error)
{
    Message start = {0}, hparams = {0}, summary = {0};
    char *text = memory_format("%s", "");
    for (const Setting *setting = settings; setting < settings + count; setting++) {
        /* TensorBoard renders text as Markdown, in which an indented line stays as it is. */
        memory_append(&text, "    %s = %s\n", setting->name, setting->text);
        put_message(&start, START_HPARAMS, hparam_entry(setting));
    }
    put_message(&hparams, HPARAMS_SESSION_START, start);
    put_message(&summary, SUMMARY_VALUE, plugin_value("settings", "text", (Message){0}, text));
    put_message(&summary, SUMMARY_VALUE, plugin_value("_hparams_/session_start_info", "hparams", hparams, ""));
    free(text);
    return write_event(events, step, EVENT_SUMMARY, summary, error);
}
