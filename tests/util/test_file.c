/* test_file.c: reading, writing whole or not at all, and the errors of both. */
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/fixture.h"
#include "util/file.h"

static void assert_only_file(const char *name)
{
    glob_t found;
    assert_int_equal(glob("*", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 1);
    assert_string_equal(found.gl_pathv[0], name);
    globfree(&found);
}

static void any_size_reads_back_up_to_the_limit(void **state)
{
    (void)state;
    char bytes[9000];
    for (int i = 0; i < (int)sizeof bytes; i++)
        bytes[i] = (char)(i % 101);
    const int64_t sizes[] = {1, 4095, 4096, 4097, 8192, sizeof bytes};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        Error error = {0};
        int64_t size_bytes = 0;
        assert_true(file_write("file", bytes, sizes[i], &error));
        char *text = file_read("file", sizes[i], &size_bytes, &error);
        assert_int_equal(size_bytes, sizes[i]);
        assert_memory_equal(text, bytes, (size_t)size_bytes);
        assert_int_equal(text[size_bytes], 0);
        free(text);
        assert_null(file_read("file", sizes[i] - 1, &size_bytes, &error));
        assert_contains(error.message, "file: is larger than");
    }
}

static void a_missing_file_or_a_folder_is_bad_input(void **state)
{
    (void)state;
    const char *paths[] = {"absent.txt", "folder"};
    Error error = {0};
    assert_true(file_make_folder("folder", &error));
    for (int i = 0; i < 2; i++) {
        int64_t size_bytes = 0;
        assert_null(file_read(paths[i], 100, &size_bytes, &error));
        assert_int_equal(error.kind, ERROR_INPUT);
        assert_contains(error.message, paths[i]);
    }
    FileMap map;
    assert_false(file_map(&map, "absent.bin", &error));
    assert_contains(error.message, "absent.bin");
}

static void a_map_shows_the_bytes(void **state)
{
    (void)state;
    Error error = {0};
    FileMap map;
    fixture_write("full", "abc");
    fixture_write("empty", "");
    assert_true(file_map(&map, "full", &error));
    assert_int_equal(map.size_bytes, 3);
    assert_memory_equal(map.bytes, "abc", 3);
    file_unmap(&map);
    assert_true(file_map(&map, "empty", &error));
    assert_int_equal(map.size_bytes, 0);
    file_unmap(&map);
}

static void the_old_file_stays_until_the_commit(void **state)
{
    (void)state;
    Error error = {0};
    fixture_write("file", "old");
    FileWriter *writer = file_writer_open("file", &error);
    assert_true(file_writer_append(writer, "lost", 4, &error));
    file_writer_discard(writer);
    assert_only_file("file");

    writer = file_writer_open("file", &error);
    assert_true(file_writer_append(writer, "...", 3, &error));
    assert_true(file_writer_patch(writer, 0, "ne", 2, &error));
    assert_true(file_writer_append(writer, "w", 1, &error));
    assert_string_equal(fixture_read("file"), "old");
    assert_true(file_writer_commit(writer, &error));
    assert_string_equal(fixture_read("file"), "ne.w");
    assert_only_file("file");
}

static void a_failed_write_keeps_the_old_file(void **state)
{
    (void)state;
    Error error = {0};
    fixture_write("file", "old");
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){5, usual.rlim_max}), 0);
    const bool written = file_write("file", "far too long", 12, &error);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_false(written);
    assert_int_equal(error.kind, ERROR_SYSTEM);
    assert_contains(error.message, "file: cannot write");
    assert_string_equal(fixture_read("file"), "old");
    assert_only_file("file");
}

static void removing_a_tree_does_not_follow_links(void **state)
{
    (void)state;
    Error error = {0};
    assert_true(file_make_folder("tree/a/b", &error) && file_make_folder("tree/a/b", &error));
    assert_true(file_make_folder("kept", &error));
    fixture_write("kept/file", "safe");
    assert_false(file_make_folder("kept/file", &error));
    assert_int_equal(symlink("../../kept", "tree/a/link"), 0);
    assert_true(file_rename("tree", "moved", &error));
    assert_true(file_is_folder("moved/a/b") && !file_exists("tree"));
    assert_true(file_remove_tree("moved", &error) && file_remove_tree("moved", &error));
    assert_only_file("kept");
    assert_string_equal(fixture_read("kept/file"), "safe");
}

static void an_error_gains_context(void **state)
{
    (void)state;
    Error error = {0};
    assert_false(error_set(&error, ERROR_INPUT, "unknown key %s", "colour"));
    error_prefix(&error, "%s:%d", "run.cfg", 3);
    assert_string_equal(error.message, "run.cfg:3: unknown key colour");
    assert_int_equal(error.kind, ERROR_INPUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(any_size_reads_back_up_to_the_limit),
        fixture_test(a_missing_file_or_a_folder_is_bad_input),
        fixture_test(a_map_shows_the_bytes),
        fixture_test(the_old_file_stays_until_the_commit),
        fixture_test(a_failed_write_keeps_the_old_file),
        fixture_test(removing_a_tree_does_not_follow_links),
        cmocka_unit_test(an_error_gains_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
