/* test_layouts.c: the bulk of a file decides how it is read, and whatever is doubtful gets a message. */
#include <stdio.h>

#include "tests/data/commands.h"
#include "tests/data/corpora.h"

#define PREPARE "pretrain prepare --vocab vocab.txt --out out --overwrite "
#define ARTICLE "$(yes 'One two. Six.' | head -n 2000 | xargs)"

/* Prepares what a shell command prints, and checks the layout and the number of documents. */
static void assert_read_as(const char *script, const char *layout, int documents)
{
    const Outcome outcome = fixture_run("{ %s; } >a && " PREPARE "a", script);
    char expected_layout[64], expected_documents[64];
    snprintf(expected_layout, sizeof expected_layout, "a: layout %s (", layout);
    snprintf(expected_documents, sizeof expected_documents, "documents   %d,", documents);
    if (!strstr(outcome.err, expected_layout) || !strstr(outcome.out, expected_documents))
        fail_msg("%s\nis not %d documents of %s:\n%s%s", script, documents, layout, outcome.err, outcome.out);
}

static void one_stray_line_changes_no_layout(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    succeed("yes 'One two. Three.' | head -n 200 >lines; yes 'One.@Two.@' | head -n 200 | tr @ '\\n' >google");
    assert_read_as("sed 5G lines", "documents", 200);
    assert_contains(fixture_run(PREPARE "a").err, "give --layout paragraphs if they separate its documents");
    assert_contains(succeed(PREPARE "a --layout paragraphs"), "documents   2,");
    assert_read_as("head -n 120 lines | sed '40G;80G'", "paragraphs", 3);
    assert_read_as("echo '<html> is the root tag.'; cat lines", "documents", 201);
    assert_read_as("sed '5G;90G' lines", "documents", 200);
    assert_read_as("sed 5s/$/@@=\\ Notes\\ =@/ lines | tr @ '\\n'", "documents", 201);
    assert_read_as("printf '= Notes =\\n\\n'; cat lines", "documents", 201);
    assert_read_as("sed 30s/$/=\\ Notes\\ =@/ google | sed '30s/^/@/' | tr @ '\\n'", "sentences", 201);
    assert_read_as("printf '= Notes =\\n\\n'; cat google", "sentences", 201);
    assert_read_as("a=" ARTICLE "; for i in $(seq 30); do echo \"$a\"; done | sed 3G", "documents", 30);
    assert_read_as("yes one two | head -n 100; yes six | head -n 9000 | xargs", "sentences", 1);
    assert_read_as("echo '{\"text\": \"one\"}'; cat lines", "documents", 201);
    assert_read_as("echo '[1, 2]'; cat lines", "documents", 201);
    assert_read_as("echo id,text; cat lines", "documents", 201);
    assert_read_as("echo '<p>One</p>'; cat lines", "documents", 201);
    assert_read_as("printf 'My export\\nid,text\\n'; sed s/^/1,/ lines", "csv", 200);

    succeed("sed 's/.*/{\"text\": \"&\"}/' lines >records");
    static const char *const strays[] = {"# exported today", "{"};
    for (int i = 0; i < COUNT_OF(strays); i++) {
        assert_contains(fixture_run("(echo '%s'; cat records) >a; " PREPARE "a", strays[i]).err,
                        "a:1: is not valid JSON");
        assert_contains(succeed(PREPARE "a --skip-bad-records"), "documents   200,");
    }
}

static void regular_blank_lines_and_titles_still_count(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    assert_read_as("yes 'One two. Three.' | head -n 600 | sed 0~30G", "paragraphs", 20);
    assert_read_as("yes 'One two. Three.@Heading' | head -n 150 | sed 0~50G | tr @ '\\n'", "paragraphs", 3);
    assert_read_as("for i in 1 2 3; do printf '= A =\\n\\n'; yes 'One. Two.' | head -n 20 | sed G; done", "wikitext",
                   3);
    assert_read_as("printf 'One.\\n\\n= = A = =\\n\\nTwo.\\n\\n= B =\\n\\nSix.\\n\\n= = C = =\\n\\nOne.\\n'",
                   "wikitext", 2);
    assert_read_as("printf '= A =\\n\\nOne. Two.\\n'", "wikitext", 1);
}

static void layouts_are_found_in_any_script(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    /* Wrapped. */
    assert_read_as("yes 'у реки. Колесо вертится весь' | head -n 50", "prose", 1);
    assert_contains(succeed(PREPARE "a"), "with 51 sentences");
    assert_read_as("yes '在河边。水车整天都在转动' | head -n 50", "prose", 1);
    /* Posts without a last stop are not. */
    assert_read_as("for i in $(seq 50); do echo Да. $(yes нет | head -n $((i % 25 + 1))); done", "documents", 50);
    /* One sentence a line, of over 200 bytes. */
    assert_read_as("yes \"$(yes колесо | head -n 20 | xargs).\" | head -n 50", "sentences", 1);
    /* Full stops of their own. */
    assert_read_as("yes 'یہ گھر ہے۔ وہ دریا ہے۔' | head -n 50", "documents", 50);
    assert_read_as("yes 'ቤት ነው። ወንዝ ነው።' | head -n 50", "documents", 50);
    assert_read_as("yes 'ቤት ነው።' | head -n 50", "sentences", 1);
}

static void a_header_counts_if_the_rows_agree(void **state)
{
    (void)state;
    assert_string_equal(read_back_text("a", "id, text\n1, One two. Three.\n2, Four five.\n"),
                        "one two . | three . || four five .");
    assert_read_as("printf 'Sound, text, and pictures\\nOne, two.\\nSix.\\n'", "sentences", 1);
    fixture_write("a", "id\tbody\n1\tone\n2\ttwo\n");
    assert_contains(messages(PREPARE "a"), "a: looks like a table, but has no column \"text\"");
    assert_lacks(messages(PREPARE "a --field body"), "warning");
    assert_lacks(messages(PREPARE "a --layout sentences"), "table");
    assert_contains(refusal(PREPARE "a --field bdoy"), "has no column \"bdoy\"");
}

static void implausible_results_get_a_warning(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    succeed("yes 'One two. Three.' | head -n 9000 | sed '5G;6000G' >a");
    const char *said = messages(PREPARE "a --layout paragraphs --holdout 0.01");
    assert_contains(said, "the input was read as only 3 documents, of 45,000 tokens in all");
    assert_contains(said, "66.6% of the tokens are held out, and --holdout asks for 1%");
    assert_lacks(messages(PREPARE "a --layout documents --holdout 0.01"), "warning");
    assert_contains(messages("yes 'One two. Three.' | head -n 40000 | sed '1,30G' | " PREPARE "- --layout paragraphs"),
                    "one of the 31 documents has 100% of the tokens");
    said = messages("echo one | " PREPARE "- --holdout 0.1");
    assert_contains(said, "read as one document");
    assert_contains(said, "too few documents to hold any out");
}

static void an_ambiguous_field_gets_a_warning(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    fixture_write("a.csv", "2,one\n1,two\n");
    assert_contains(messages(PREPARE "a.csv --field 2"), "if there is no header, give --field column:2");
    assert_lacks(messages(PREPARE "a.csv --field column:2"), "warning");
    assert_string_equal(read_back("a.csv", (ReadOptions){.field = "column:2"}, NULL), "one || two");
    fixture_write("a.csv", "id,body\n1,one\n2,two\n");
    assert_contains(messages(PREPARE "a.csv --field 2"), "a.csv: its first row looks like a header");
    fixture_write("a.csv", "id,text,Text\n1,one,two\n");
    assert_contains(messages(PREPARE "a.csv"), "a.csv: has 2 columns named \"text\", and the first, column 2, is read");
    fixture_write("a", "{\"text\": \"one\", \"text\": \"two\", \"a.b\": \"one\", \"a\": {\"b\": \"two\"}}\n");
    assert_contains(messages(PREPARE "a"), "a: has 2 fields named \"text\"");
    assert_contains(messages(PREPARE "a --field a.b"), "is both a field's name and a path");
}

static void a_setting_without_effect_gets_a_warning(void **state)
{
    (void)state;
    vocab_free(make_number_vocab());
    succeed("printf 'One, two. Six.\\nThree. Four.\\nFive. Six.\\n' >text; iconv -t UTF-16 text >wide; "
            "printf '[5, 6]\\n[7, 8]\\n' >ids; echo '{\"body\": \"one\"}' >record");
    static const char *const cases[][2] = {
        {"text --field body", "--field body"},          {"text --field 1", "--field 1"},
        {"ids --field body", "--field body"},           {"record --field body --layout documents", "--field body"},
        {"text --separator 7", "--separator 7"},        {"ids --separator 9", "--separator 9"},
        {"ids --encoding cp1252", "--encoding cp1252"}, {"wide --encoding cp1252", "--encoding cp1252"}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        char expected[64];
        snprintf(expected, sizeof expected, "warning: %s has no effect", cases[i][1]);
        assert_contains(fixture_run(PREPARE "%s", cases[i][0]).err, expected);
    }
    assert_string_equal(read_back("text", (ReadOptions){.field = "1"}, NULL),
                        "one , two . | six . || three . | four . || five . | six .");
    assert_contains(messages("pretrain vocab text --field body --out new.txt"), "--field body has no effect");
    assert_lacks(messages(PREPARE "text record ids --field body --separator 7 --encoding cp1252"), "no effect");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        fixture_test(one_stray_line_changes_no_layout),        fixture_test(regular_blank_lines_and_titles_still_count),
        fixture_test(layouts_are_found_in_any_script),         fixture_test(a_header_counts_if_the_rows_agree),
        fixture_test(implausible_results_get_a_warning),       fixture_test(an_ambiguous_field_gets_a_warning),
        fixture_test(a_setting_without_effect_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
