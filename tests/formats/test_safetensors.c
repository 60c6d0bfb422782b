/* test_safetensors.c: the bytes that the writer gives, and the headers that the reader refuses. */
#include <stdio.h>
#include <string.h>

#include "formats/safetensors.h"
#include "tests/support/fixture.h"
#include "util/base.h"

static const TensorInfo tensors[] = {{"matrix", 2, {2, 3}, false}, {"bias", 1, {2}, false}};
static const float values[] = {1, 2, 3, 4, 5, 6, -7, 0.5f};

static void write_raw(const char *header, uint64_t stated_length, size_t data_bytes)
{
    FILE *file = fopen("raw.safetensors", "wb");
    assert_non_null(file);
    fwrite(&stated_length, sizeof stated_length, 1, file);
    fputs(header, file);
    fwrite(values, 1, data_bytes, file);
    fclose(file);
}

static void what_is_written_has_the_standard_layout_and_reads_back(void **state)
{
    (void)state;
    Error error;
    FileWriter *writer = safetensors_begin("ours.safetensors", tensors, 2, &error);
    assert_true(file_writer_append(writer, values, sizeof values, &error) && file_writer_commit(writer, &error));
    const char *header = "{\"__metadata__\":{\"format\":\"pt\"},"
                         "\"matrix\":{\"dtype\":\"F32\",\"shape\":[2,3],\"data_offsets\":[0,24]},"
                         "\"bias\":{\"dtype\":\"F32\",\"shape\":[2],\"data_offsets\":[24,32]}} ";
    assert_int_equal(strlen(header) % 8, 0);
    write_raw(header, strlen(header), sizeof values);
    assert_int_equal(fixture_run("cmp ours.safetensors raw.safetensors").status, 0);

    Safetensors *file = safetensors_open("ours.safetensors", &error);
    float read[8];
    assert_true(safetensors_read(file, &tensors[1], read + 6, &error));
    assert_true(safetensors_read(file, &tensors[0], read, &error));
    assert_memory_equal(read, values, sizeof values);
    assert_false(safetensors_read(file, &(TensorInfo){"matrix", 2, {3, 2}, false}, read, &error));
    assert_contains(error.message, "matrix has shape [2, 3], but the model needs [3, 2]");
    assert_false(safetensors_read(file, &(TensorInfo){"gain", 1, {2}, false}, read, &error));
    assert_contains(error.message, "has no tensor gain");
    safetensors_close(file);
}

static void assert_refused(const char *fault)
{
    Error error = {0};
    assert_null(safetensors_open("raw.safetensors", &error));
    assert_int_equal(error.kind, ERROR_INPUT);
    assert_contains(error.message, "raw.safetensors");
    assert_contains(error.message, fault);
}

#define ENTRY(name, type, shape, offsets)                                                                              \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static void a_header_that_lies_is_refused(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"[]", "not a JSON object"},
        {"{" ENTRY("a", "F32", "4", "0,16") "," ENTRY("a", "F32", "4", "0,16") "}", "not a JSON object"},
        {"{\"a\":5}", "lacks a proper"},
        {"{" ENTRY("a", "F32", "1,1,1,1,1,1,1,1,4", "0,16") "}", "lacks a proper"},
        {"{" ENTRY("a", "F31", "4", "0,16") "}", "unknown dtype"},
        {"{" ENTRY("a", "F32", "-2,-2", "0,16") "}", "impossible shape"},
        {"{" ENTRY("a", "F32", "4611686018427387904,4", "0,0") "}", "impossible shape"},
        {"{" ENTRY("a", "F32", "5", "0,16") "}", "do not match its shape"},
        {"{" ENTRY("a", "F32", "4", "-16,0") "}", "do not match its shape"},
        {"{" ENTRY("a", "F32", "3", "0,12") "," ENTRY("b", "F32", "2", "8,16") "}", "b overlaps"},
        {"{" ENTRY("a", "F32", "1000000000000", "0,4000000000000") "}", "4000000000000 bytes of data, but it holds 16"},
        {"{" ENTRY("a", "F32", "2", "0,8") "}", "8 bytes of data, but it holds 16"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        write_raw(cases[i][0], strlen(cases[i][0]), 16);
        assert_refused(cases[i][1]);
    }
    const uint64_t lengths[] = {19, UINT64_MAX};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        write_raw("{}", lengths[i], 16);
        assert_refused("whole header");
    }
    fixture_write("raw.safetensors", "");
    assert_refused("whole header");
}

static void another_type_is_not_read_as_fp32(void **state)
{
    (void)state;
    const char *header = "{" ENTRY("bias", "I64", "2", "0,16") "}";
    write_raw(header, strlen(header), 16);
    Error error;
    float read[2];
    Safetensors *file = safetensors_open("raw.safetensors", &error);
    assert_non_null(file);
    assert_false(safetensors_read(file, &tensors[1], read, &error));
    assert_contains(error.message, "bias is I64");
    safetensors_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(what_is_written_has_the_standard_layout_and_reads_back),
        fixture_test(a_header_that_lies_is_refused),
        fixture_test(another_type_is_not_read_as_fp32),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
