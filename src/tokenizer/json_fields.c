/* json_fields.c: nested values are walked with a stack, since a file decides how deep they go. */
#include "tokenizer/json_fields.h"

#include <math.h>
#include <string.h>

const char *field_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool field_is(const json_t *object, const char *key, const char *expected)
{
    const char *text = field_string(object, key);
    return text && strcmp(text, expected) == 0;
}

bool field_flag(const json_t *object, const char *key, bool absent)
{
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : absent;
}

bool field_is_set(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

static bool is_listed(const char *name, const char *list)
{
    for (size_t length; *list; list += length + (list[length] == ' ')) {
        length = strcspn(list, " ");
        if (strlen(name) == length && strncmp(name, list, length) == 0)
            return true;
    }
    return false;
}

bool fields_check_known(const json_t *object, const char *known, Error *error)
{
    for (void *at = json_object_iter((json_t *)object); at; at = json_object_iter_next((json_t *)object, at))
        if (!json_is_null(json_object_iter_value(at)) && !is_listed(json_object_iter_key(at), known))
            return error_set(error, ERROR_INPUT, "the option %.80s", json_object_iter_key(at));
    return true;
}

/* The caller releases it. */
static json_t *pop(json_t *stack)
{
    const size_t last = json_array_size(stack) - 1;
    json_t *value = json_incref(json_array_get(stack, last));
    json_array_remove(stack, last);
    return value;
}

json_t *fields_list_steps(const json_t *component, const char *key)
{
    json_t *steps = json_array(), *stack = json_array();
    if (component && !json_is_null(component))
        json_array_append(stack, (json_t *)component);
    while (json_array_size(stack) > 0) {
        json_t *step = pop(stack);
        const json_t *inner = json_object_get(step, key);
        if (!json_is_array(inner))
            json_array_append(steps, step);
        for (size_t i = json_array_size(inner); i > 0; i--)
            json_array_append(stack, json_array_get(inner, i - 1));
        json_decref(step);
    }
    json_decref(stack);
    return steps;
}

/* A new reference to what should stand in the value's place. Containers are pushed on the stack. */
static json_t *restored(json_t *value, json_t *stack)
{
    if (json_is_array(value) || json_is_object(value))
        json_array_append(stack, value);
    const double number = json_real_value(value);
    const bool whole = json_is_real(value) && number == floor(number) && fabs(number) < 0x1p53;
    return whole ? json_integer((json_int_t)number) : json_incref(value);
}

void fields_restore_integers(json_t *root)
{
    json_t *stack = json_array();
    json_array_append(stack, root);
    while (json_array_size(stack) > 0) {
        json_t *value = pop(stack);
        for (size_t i = 0; i < json_array_size(value); i++)
            json_array_set_new(value, i, restored(json_array_get(value, i), stack));
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
            json_object_iter_set_new(value, at, restored(json_object_iter_value(at), stack));
        json_decref(value);
    }
    json_decref(stack);
}
