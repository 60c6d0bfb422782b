/* test_marks.c: the warning that an uncased vocabulary would merge different words. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/fixture.h"
#include "util/base.h"

#define SAMPLE "\"$PRETRAIN_SOURCE\"/data/sample/train.txt"
#define WARNING "strips marks"
#define SIX_WORDS "má mà mã mả mạ ma"

static const char *succeed(const char *command)
{
    const Outcome outcome = fixture_run("{ %s; } 2>&1", command);
    if (outcome.status != 0)
        fail_msg("`%s` ended with %d:\n%s", command, outcome.status, outcome.out);
    return outcome.out;
}

static const char *train_on(const char *text)
{
    fixture_write("text", text);
    return succeed("pretrain vocab text --out vocab.txt");
}

static void text_that_spells_with_marks_is_warned_of_in_any_script(void **state)
{
    (void)state;
    static const char *const texts[] = {
        SIX_WORDS, "ma\u0301 ma\u0300 ma\u0303 ma", /* decomposed */
        "कुल कल केल", "かき かぎ がき はは ぱぱ", "Chci být doma, ale byt je malý. Rada města a řada lidí čeká.",
        "Il a dit où il va, à Paris ou à Lyon, dès que des amis sont là.", "πότε ποτέ νόμος νομός",
        /* Without spaces, so that no whole phrase occurs twice. */
        "ข้าวที่แม่ซื้อมาจากตลาดเมื่อวาน ข่าวที่พ่ออ่านในหนังสือพิมพ์ตอนเช้า ขาวเหมือนหิมะบนยอดเขาในฤดูหนาว"};
    for (int i = 0; i < COUNT_OF(texts); i++)
        assert_contains(train_on(texts[i]), WARNING);
    assert_contains(train_on("má má má mà mà ma"),
                    "(83% of its words), so 50.0% of its words become the same as another, such as \"mà\" and \"má\"");
}

static void borrowed_words_and_capitals_are_not(void **state)
{
    (void)state;
    static const char *const texts[] = {"We met at a café, the old cafe by the river.", "Má má MÁ ma\u0301 Má",
                                        "A naïve résumé, café or fiancée.", "한국어 문장 입니다 한국 하다 한다"};
    for (int i = 0; i < COUNT_OF(texts); i++)
        assert_null(strstr(train_on(texts[i]), WARNING));
    assert_null(strstr(succeed("{ cat " SAMPLE "; yes 'A café or a cafe will resume my résumé.' | head -n 9; } >text; "
                               "pretrain vocab text --out vocab.txt"),
                       WARNING));
}

static void the_end_of_a_large_corpus_counts_as_much_as_its_start(void **state)
{
    (void)state;
    const char *messages = succeed("{ yes 'one two three four' | head -n 900000; yes 'má mà má ma' | head -n 100000; } "
                                   ">text; pretrain vocab text --out vocab.txt");
    assert_contains(messages, WARNING);
    assert_within(strtod(strstr(messages, "so ") + 3, NULL), 5, 0.3);
}

static void the_advice_gives_each_word_its_own_id(void **state)
{
    (void)state;
    succeed("yes '" SIX_WORDS " the quick brown fox jumps over a lazy dog' | head -n 20 >text");
    static const char *const commands[][2] = {
        {"pretrain vocab text --out a.txt", "a.txt"},
        {"pretrain vocab text --size 300 --out b.txt", "b.txt"},
        {"rm -rf c; pretrain prepare text --out c", "c"},
        {"rm -rf d; pretrain --config bert_tiny.cfg --data text --steps 1 --batch_size 1 --device cpu --out d",
         "d/latest"}};
    for (int i = 0; i < COUNT_OF(commands); i++) {
        const char *count =
            "echo " SIX_WORDS " | pretrain tokenize --vocab %s | grep -o '[0-9][0-9]*' | sort -u | wc -l";
        assert_contains(succeed(commands[i][0]), "add --lower-case false");
        assert_string_equal(fixture_run(count, commands[i][1]).out, "1\n");
        assert_null(strstr(fixture_run("%s --lower-case false", commands[i][0]).err, WARNING));
        assert_string_equal(fixture_run(count, commands[i][1]).out, "6\n");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(text_that_spells_with_marks_is_warned_of_in_any_script),
        fixture_test(borrowed_words_and_capitals_are_not),
        fixture_test(the_end_of_a_large_corpus_counts_as_much_as_its_start),
        fixture_test(the_advice_gives_each_word_its_own_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
