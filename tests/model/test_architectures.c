/* test_architectures.c: for every model type, its keys, its Architecture and its encoder agree. */
#include <string.h>

#include "config/keys.h"
#include "config/model_types.h"
#include "model/architecture.h"
#include "tests/support/fixture.h"

static Config config_of(const ValueWord *type)
{
    Config config = config_defaults();
    assert_true(key_set(key_find("model_type"), &config, type->text, SOURCE_FLAG, &(Error){0}));
    config.model.vocab_size = 100;
    return config;
}

/* The caller frees them with parameters_free. */
static Parameters encoder_tensors(const ModelConfig *config)
{
    Parameters parameters = {0};
    Encoder *encoder = architecture_of(config)->create_encoder(&(EncoderOptions){.config = *config}, &parameters);
    encoder->destroy(encoder);
    return parameters;
}

static void every_type_has_its_three_lists(void **state)
{
    (void)state;
    for (int type = 0; type < MODEL_TYPE_COUNT; type++) {
        assert_non_null(model_types[type].keys);
        assert_non_null(model_types[type].defaults);
        assert_non_null(model_types[type].required);
    }
}

static void key_names_are_unique_and_every_listed_key_exists(void **state)
{
    (void)state;
    for (const Key *key = config_keys; key->name; key++)
        assert_ptr_equal(key_find(key->name), key);
    for (int type = 0; type < MODEL_TYPE_COUNT; type++)
        for (const char *const *name = model_types[type].keys; *name; name++)
            assert_non_null(key_find(*name));
}

static void a_key_of_another_type_is_refused_with_advice_that_works(void **state)
{
    (void)state;
    int advised = 0;
    for (const ValueWord *type = model_type_words; type->text; type++) {
        const Config defaults = config_of(type);
        for (const Key *key = config_keys; key->name; key++) {
            if (key_applies(key, &defaults))
                continue;
            Config refused = defaults, followed = defaults;
            Error error = {0};
            assert_true(key_set(key, &refused, key->default_text, SOURCE_FLAG, &error));
            assert_false(config_check(&refused, &error));
            const Key *other = key_counterpart(key, &defaults);
            assert_contains(error.message, other ? other->name : "leave it out");
            assert_true(!other || key_set(other, &followed, key->default_text, SOURCE_FLAG, &error));
            assert_true(config_check(&followed, &error));
            advised += other != NULL;
        }
    }
    assert_true(advised > 0);
}

static void a_type_takes_nsp_only_if_it_has_that_head(void **state)
{
    (void)state;
    for (const ValueWord *type = model_type_words; type->text; type++) {
        Config config = config_of(type);
        config.task.nsp = true;
        assert_int_equal(config_check(&config, &(Error){0}),
                         architecture_of(&config.model)->names.pair_classifier.name != NULL);
    }
}

static void an_encoder_names_its_tensors_under_its_base_prefix(void **state)
{
    (void)state;
    for (const ValueWord *type = model_type_words; type->text; type++) {
        const Config config = config_of(type);
        const char *prefix = architecture_of(&config.model)->names.base_prefix;
        Parameters parameters = encoder_tensors(&config.model);
        for (int i = 0; i < parameters.tensor_count; i++)
            assert_memory_equal(parameters.tensors[i].name, prefix, strlen(prefix));
        parameters_free(&parameters);
    }
}

static void a_type_takes_adapter_size_only_if_it_builds_adapters(void **state)
{
    (void)state;
    for (const ValueWord *type = model_type_words; type->text; type++) {
        Config config = config_of(type);
        config.model.adapter_size = 8;
        Parameters parameters = encoder_tensors(&config.model);
        bool has_adapters = false;
        for (int i = 0; i < parameters.tensor_count; i++)
            has_adapters |= parameters.tensors[i].part == PART_ADAPTER;
        assert_true(has_adapters || !key_applies(key_find("adapter_size"), &config));
        parameters_free(&parameters);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_has_its_three_lists),
        cmocka_unit_test(key_names_are_unique_and_every_listed_key_exists),
        cmocka_unit_test(a_key_of_another_type_is_refused_with_advice_that_works),
        cmocka_unit_test(a_type_takes_nsp_only_if_it_has_that_head),
        cmocka_unit_test(an_encoder_names_its_tensors_under_its_base_prefix),
        cmocka_unit_test(a_type_takes_adapter_size_only_if_it_builds_adapters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
