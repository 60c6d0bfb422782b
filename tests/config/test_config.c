/* test_config.c: reading configs, the messages for bad ones, the presets, and the page that lists the keys. */
#include <stdlib.h>
#include <string.h>

#include "config/keys.h"
#include "tests/support/fixture.h"
#include "util/embedded.h"
#include "util/memory.h"

static Config parse(const char *text, size_t size_bytes)
{
    Config config = config_defaults();
    Error error = {0};
    if (!config_parse(&config, "my.cfg", text, (int64_t)size_bytes, &error) || !config_check(&config, &error))
        fail_msg("%s", error.message);
    return config;
}

#define PARSE(literal) parse(literal, sizeof(literal) - 1)

static void assert_same(const Config *a, const Config *b)
{
    for (const Key *key = config_keys; key->name; key++)
        assert_string_equal(key_format(key, a).text, key_format(key, b).text);
}

static void every_default_is_allowed_and_prints_as_written(void **state)
{
    (void)state;
    Config config = config_defaults();
    Error error;
    for (const Key *key = config_keys; key->name; key++) {
        assert_true(key_set(key, &config, key->default_text, SOURCE_DEFAULT, &error));
        assert_string_equal(key_format(key, &config).text, key->default_text);
    }
    assert_true(config_check(&config, &error));
}

static void files_as_people_save_them_read_like_clean_ones(void **state)
{
    (void)state;
    const Config clean = PARSE("steps = 10000\nnsp = false\ndata = my text#1\ndevice = gpu:1\ntime_limit = 5400\n");
    assert_true(clean.steps == 10000 && !clean.task.nsp && clean.device == 1 && clean.time_limit == 5400);
    assert_string_equal(clean.data, "my text#1");
    const char *variants[] = {
        "\xef\xbb\xbf# title\r\n\r\nSTEPS=1e4\r\nnsp = No\r\ndata = my text#1 # why\r\ndevice = CUDA:1\r\ntime-limit = "
        "90m",
        "\tsteps\t=\t10_000#why\rnsp = \"off\"\rdata = 'my text#1'  # why\rdevice = gpu:1\xc2\xa0\rtime_limit = "
        "1:30:00\r",
        " {\"steps\": 10000, \"nsp\": false, \"data\": \"my text#1\", \"device\": \"gpu:1\", \"time_limit\": \"1.5h\"}",
    };
    for (int i = 0; i < COUNT_OF(variants); i++) {
        const Config variant = parse(variants[i], strlen(variants[i]));
        assert_same(&clean, &variant);
    }
    assert_int_equal(PARSE("\xff\xfes\0e\0e\0d\0=\0"
                           "7\0\r\0\n\0")
                         .seed,
                     7);
}

static void a_fault_names_the_file_the_line_and_the_fix(void **state)
{
    (void)state;
    const char *cases[][2] = {
        {"steps = 5\r\n\r\nlearning_rte = 1", "my.cfg:3: unknown key \"learning_rte\"; did you mean learning_rate?"},
        {"lr = 1", "did you mean learning_rate?"},
        {"warmup = 1", "did you mean warmup_steps?"},
        {"colour = 1", "`pretrain --help` lists the keys"},
        {"steps: 5", "my.cfg:1: \"steps: 5\" is not a setting; write `key = value`"},
        {"steps = 5\nsteps = 6", "my.cfg:2: steps is already set on line 1"},
        {"steps = 1.5", "steps: \"1.5\" is not allowed; give auto or a whole number from 1 to"},
        {"steps = 1,000", "\"1,000\" is not allowed"},
        {"steps =", "\"\" is not allowed"},
        {"seed = 9007199254740993", "is not allowed"},
        {"learning_rate = nan", "is not allowed"},
        {"mask_prob = 15", "give a number from 0 to 1"},
        {"schedule = cos", "give linear, cosine, constant or wsd"},
        {"device = tpu", "give auto, cpu, gpu or gpu:N"},
        {"time_limit = 1:30", "is not allowed"},
        {"data = \"a b", "the quotes do not enclose the value"},
        {"\n", "my.cfg: is empty"},
        {"{\n\"steps\": }", "my.cfg:2: is not valid JSON"},
        {"{\"model_type\": \"albert\"}", "my.cfg: model_type: \"albert\" is not allowed"},
        {"{\"position_embedding_type\": \"relative_key\"}", "it must be absolute"},
        {"hidden_size = 100", "hidden_size = 100 is not a multiple of 8; use 96 or 104"},
        {"num_attention_heads = 7", "hidden_size = 768 is not a multiple of num_attention_heads = 7"},
        {"num_attention_heads = 2", "heads of 384 values"},
        {"type_vocab_size = 1", "set nsp = false"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Config config = config_defaults();
        Error error = {0};
        assert_false(config_parse(&config, "my.cfg", cases[i][0], (int64_t)strlen(cases[i][0]), &error) &&
                     config_check(&config, &error));
        assert_int_equal(error.kind, ERROR_INPUT);
        assert_contains(error.message, cases[i][1]);
    }
}

static void a_hugging_face_config_is_read_for_what_applies(void **state)
{
    (void)state;
    const Config config = PARSE("{\"architectures\": [\"BertForMaskedLM\"], \"hidden_act\": \"gelu_new\", "
                                "\"layer_norm_eps\": 1e-5, \"hidden_size\": 384, \"classifier_dropout\": null, "
                                "\"position_embedding_type\": \"absolute\", \"use_cache\": true}");
    assert_true(config.model.hidden_act == HIDDEN_ACT_GELU_TANH && config.model.layer_norm_eps == 1e-5);
    assert_true(config.model.hidden_size == 384 && config.model.num_hidden_layers == 12);
}

static void a_formatted_config_reads_back_exactly(void **state)
{
    (void)state;
    const Config config = PARSE("learning_rate = 0.00030000000000000003\nseed = 9007199254740991\ndevice = gpu:3\n"
                                "data = \"a #b\"\nout = ' \"c\"'\nstop_after = 0\ntime_limit = 0.5");
    char *text = config_format(&config);
    const Config again = parse(text, strlen(text));
    free(text);
    assert_same(&config, &again);
    assert_true(again.learning_rate == 0.00030000000000000003 && again.learning_rate != 0.0003);
    assert_string_equal(again.out, " \"c\"");
}

static void presets_load_by_name_unless_a_file_has_it(void **state)
{
    (void)state;
    for (const EmbeddedFile *file = embedded_files; file->name; file++)
        if (strstr(file->name, ".cfg"))
            parse(file->text, (size_t)file->size_bytes);
    const struct {
        const char *name;
        int layers, width, device;
    } presets[] = {{"bert_tiny.cfg", 2, 128, DEVICE_AUTO},
                   {"bert_mini", 4, 256, DEVICE_AUTO},
                   {"bert_base.cfg", 12, 768, 0},
                   {"bert-large", 24, 1024, 0}};
    Config config = config_defaults();
    Error error;
    for (int i = 0; i < COUNT_OF(presets); i++) {
        assert_true(config_load(&config, presets[i].name, &error));
        assert_int_equal(config.model.num_hidden_layers, presets[i].layers);
        assert_int_equal(config.model.hidden_size, presets[i].width);
        assert_int_equal(config.device, presets[i].device);
    }
    fixture_write("bert_tiny.cfg", "num_hidden_layers = 3");
    assert_true(config_load(&config, "bert_tiny.cfg", &error));
    assert_int_equal(config.model.num_hidden_layers, 3);
    assert_false(config_load(&config, "bert_bsae.cfg", &error));
    assert_contains(error.message, "did you mean bert_base.cfg?");
}

/* A failure prints the row as it should be. */
static void the_docs_page_has_exactly_the_keys_of_the_table(void **state)
{
    (void)state;
    char *path = memory_format("%s/docs/config.md", getenv("PRETRAIN_SOURCE"));
    const char *page = strstr(fixture_read(path), "\n## Keys\n");
    free(path);
    assert_non_null(page);
    static const char *const changes[] = {
        [CHANGE_REFUSED] = "refused", [CHANGE_APPLIED] = "applied", [CHANGE_FREE] = "free"};
    int unlisted = 0, rows = 0, keys = 0;
    for (const Key *key = config_keys; key->name; key++, keys++) {
        char *row = memory_format("\n| `%s` | %s | %s | %s | %s |\n", key->name, key->default_text,
                                  value_describe(&key->spec).text, changes[key->change], key->help);
        if (!strstr(page, row)) {
            print_error("%s", row + 1);
            unlisted++;
        }
        free(row);
    }
    for (const char *at = page; (at = strstr(at + 1, "\n| `"));)
        rows++;
    assert_int_equal(unlisted, 0);
    assert_int_equal(rows, keys);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_default_is_allowed_and_prints_as_written),
        cmocka_unit_test(files_as_people_save_them_read_like_clean_ones),
        cmocka_unit_test(a_fault_names_the_file_the_line_and_the_fix),
        cmocka_unit_test(a_hugging_face_config_is_read_for_what_applies),
        cmocka_unit_test(a_formatted_config_reads_back_exactly),
        fixture_test(presets_load_by_name_unless_a_file_has_it),
        fixture_test(the_docs_page_has_exactly_the_keys_of_the_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
