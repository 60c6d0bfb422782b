/* test_embed.c: `embed` on records, and where its vectors go. */
#include <math.h>

#include "tests/data/commands.h"
#include "tests/support/runs.h"
#include "util/base.h"
#include "util/file.h"

#define EMBED "pretrain embed --model run/latest --device cpu --threads 1 "

enum { HEADER_BYTES = 128, HIDDEN = 32, TEXTS = 4 };

/* lines.npy has the vectors that every other spelling of these texts must give. */
static void embed_lines(void)
{
    runs_train("--steps 2");
    fixture_write("lines", "ab, \"cd\" ef\n\ngh ij\n\n");
    const char *said = messages(EMBED "lines --out lines.npy");
    assert_contains(said, "wrote 4 vectors");
    assert_lacks(said, "warning");
}

static void each_record_gives_one_vector(void **state)
{
    (void)state;
    embed_lines();
    static const char *const cases[][3] = {
        {"a.csv", "id,body\r\n1,\"ab, \"\"cd\"\"\n\nef\"\r\n2,\r\n\r\n3,gh ij\r\n,\r\n", "--field body"},
        {"a.csv", "text\n\"ab, \"\"cd\"\"\nef\"\n\"\"\ngh ij\n\"\"", "--layout csv"},
        {"a", "1\tab, \"cd\" ef\n2\t\n3\tgh ij\n4\t\n", "--field 2"},
        {"a", "{\"b\": \"ab, \\\"cd\\\"\\nef\"}\n\n{\"b\": null}\n{\"b\": [\"gh\", \"ij\"]}\n{\"b\": []}\n",
         "--field b"},
        {"a", "{\"text\": \"ab, \\\"cd\\\" ef\"}\n{\"text\": \"\"}\n{\"text\": \"gh ij\"}\n{\"text\": \"\"}",
         "--layout jsonl"},
        {"a", "ab, \"cd\" ef\n\ngh ij\n \n", "--layout documents"},
        {"a", "ab, \"cd\" ef\n\ngh\xA0ij\n\n", "--encoding latin1"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        fixture_write(cases[i][0], cases[i][1]);
        const Outcome outcome = fixture_run(EMBED "%s %s --out a.npy && cmp a.npy lines.npy", cases[i][0], cases[i][2]);
        assert_contains(outcome.err, "wrote 4 vectors");
        assert_lacks(outcome.err, "warning");
        assert_int_equal(outcome.status, 0);
    }
    assert_contains(messages(EMBED "a --out a.npy"), "a: dropped 1 byte as not valid Unicode");
    assert_contains(messages(EMBED "lines --field body --out a.npy && cmp a.npy lines.npy"),
                    "--field body has no effect");
    assert_contains(messages(EMBED "lines --layout paragraphs --out a.npy"), "wrote 2 vectors");

    const char *refused = refusal("printf 'id,text\\n1,ab\\n2\\n' | " EMBED "- --layout csv --out b.npy");
    assert_contains(refused, "standard input:3: the row ends");
    assert_lacks(refused, "--skip-bad-records");
    assert_contains(refusal("echo '{\"ids\": [5]}' | " EMBED "- --field ids --out b.npy"), "holds token ids, not text");
    assert_contains(refusal("echo id,text | " EMBED "- --layout csv --out b.npy"), "is empty");
    succeed("! ls b.npy*");
}

static void records_taken_as_lines_get_a_warning(void **state)
{
    (void)state;
    runs_train("--steps 2");
    static const char *const cases[][3] = {{"a.csv", "body\nab\ncd\n", "a.csv: looks like a table"},
                                           {"a", "id\tbody\n1\tab\n2\tcd\n", "a: looks like a table"},
                                           {"a", "{\"b\": \"ab\"}\n{\"b\": \"cd\"}\n\n", "a: looks like JSON Lines"},
                                           {"a", "<p>ab</p>\n<p>cd</p>\n\n", "a: looks like text in XML or HTML tags"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        fixture_write(cases[i][0], cases[i][1]);
        const char *said = fixture_run(EMBED "%s --out a.npy", cases[i][0]).err;
        assert_contains(said, cases[i][2]);
        assert_contains(said, "wrote 3 vectors");
        const Outcome advised = fixture_run(EMBED "%s --layout documents --out b.npy && cmp a.npy b.npy", cases[i][0]);
        assert_int_equal(advised.status, 0);
        assert_lacks(advised.err, "warning");
    }
}

static void normalized_vectors_keep_their_direction(void **state)
{
    (void)state;
    embed_lines();
    succeed(EMBED "lines --normalize --out unit.npy");
    FileMap plain, unit;
    Error error = {0};
    assert_true(file_map(&plain, "lines.npy", &error));
    assert_true(file_map(&unit, "unit.npy", &error));
    assert_int_equal(unit.size_bytes, HEADER_BYTES + sizeof(float[TEXTS][HIDDEN]));
    const float *a = (const float *)(plain.bytes + HEADER_BYTES), *b = (const float *)(unit.bytes + HEADER_BYTES);
    for (int text = 0; text < TEXTS; text++, a += HIDDEN, b += HIDDEN) {
        double aa = 0, ab = 0, bb = 0;
        for (int i = 0; i < HIDDEN; i++) {
            aa += a[i] * a[i];
            ab += a[i] * b[i];
            bb += b[i] * b[i];
        }
        assert_within(bb, 1, 1e-6);
        assert_within(ab / sqrt(aa), 1, 1e-6);
    }
    file_unmap(&plain);
    file_unmap(&unit);
}

static void a_pipe_gets_the_same_bytes_as_a_file(void **state)
{
    (void)state;
    embed_lines();
    succeed("mkdir tmp; export TMPDIR=tmp; " EMBED "- --out - <lines | cmp - lines.npy && rmdir tmp");
    succeed(EMBED "lines --out /dev/stdout | cmp - lines.npy");
    succeed("mkfifo pipe; cat pipe >piped & " EMBED "lines --out pipe && wait && test -p pipe && cmp piped lines.npy");
    succeed("cat train.txt train.txt train.txt train.txt >many; " EMBED "many --out many.npy; " EMBED
            "many --out - | cmp - many.npy");
    assert_string_equal(expect_status(2, "printf 'text\\nab\\n\"cd\\n' | " EMBED "- --layout csv --out -").out, "");
    assert_contains(expect_status(1, EMBED "lines --out - >/dev/full").err, "standard output: cannot write to it");
}

static void only_earlier_vectors_are_replaced(void **state)
{
    (void)state;
    embed_lines();
    const char *sums = "cksum run/latest/* run.cfg lines ids.npy";
    succeed("sed 's/<f4/<i4/' lines.npy >ids.npy");
    const char *before = succeed(sums);
    static const char *const outs[] = {"run/latest/model.safetensors", "run/latest/vocab.txt", "run.cfg", "ids.npy"};
    for (int i = 0; i < COUNT_OF(outs); i++)
        assert_contains(fixture_run(EMBED "lines --out %s", outs[i]).err, "was not written by `embed`");
    assert_contains(refusal(EMBED "- --out lines <lines"), "is the input");
    assert_string_equal(succeed(sums), before);
    succeed(": >empty; " EMBED "lines --out empty && " EMBED "train.txt --out lines.npy && ! cmp empty lines.npy");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runs_test(each_record_gives_one_vector),
        runs_test(records_taken_as_lines_get_a_warning),
        runs_test(normalized_vectors_keep_their_direction),
        runs_test(a_pipe_gets_the_same_bytes_as_a_file),
        runs_test(only_earlier_vectors_are_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
