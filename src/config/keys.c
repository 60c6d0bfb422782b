/* keys.c: every key with its type, range, default and meaning. docs/config.md repeats the table; a test compares. */
#include "config/keys.h"

#include <stdlib.h>
#include <string.h>

#include "config/model_types.h"

_Static_assert(sizeof(Precision) == sizeof(int), "a choice is stored as an int");

/* Whole numbers up to here are exact in a double. */
#define MAX_SEED 9007199254740991.0
#define MAX_STEPS CONFIG_MAX_STEPS

static const ValueWord activations[] = {
    {"gelu", HIDDEN_ACT_GELU}, {"gelu_new", HIDDEN_ACT_GELU_TANH}, {"gelu_pytorch_tanh", HIDDEN_ACT_GELU_TANH}, {0}};
static const ValueWord casings[] = {
    {"auto", LOWER_CASE_AUTO}, {"true", LOWER_CASE_TRUE}, {"false", LOWER_CASE_FALSE}, {"yes", LOWER_CASE_TRUE},
    {"no", LOWER_CASE_FALSE},  {"1", LOWER_CASE_TRUE},    {"0", LOWER_CASE_FALSE},     {0}};
static const ValueWord tokenizers[] = {{"wordpiece", TOKENIZER_WORDPIECE}, {"bpe", TOKENIZER_BPE}, {0}};
static const ValueWord poolings[] = {{"cls", CLASSIFIER_POOLING_CLS}, {"mean", CLASSIFIER_POOLING_MEAN}, {0}};
static const ValueWord tasks[] = {{"auto", TASK_AUTO}, {"classify", TASK_CLASSIFY}, {"regress", TASK_REGRESS},
                                  {"tag", TASK_TAG},   {"span", TASK_SPAN},         {0}};
static const ValueWord optimizers[] = {{"adamw", OPTIMIZER_ADAMW}, {"lamb", OPTIMIZER_LAMB}, {0}};
static const ValueWord schedules[] = {{"linear", SCHEDULE_LINEAR},
                                      {"cosine", SCHEDULE_COSINE},
                                      {"constant", SCHEDULE_CONSTANT},
                                      {"wsd", SCHEDULE_WSD},
                                      {0}};
static const ValueWord devices[] = {{"auto", DEVICE_AUTO}, {"cpu", DEVICE_CPU}, {"gpu", 0}, {"cuda", 0}, {0}};
static const ValueWord precisions[] = {
    {"auto", PRECISION_AUTO},    {"bf16", PRECISION_BF16},    {"fp16", PRECISION_FP16},
    {"fp32", PRECISION_FP32},    {"fp8", PRECISION_FP8},      {"bfloat16", PRECISION_BF16},
    {"float16", PRECISION_FP16}, {"float32", PRECISION_FP32}, {0}};
static const ValueWord automatic[] = {{"auto", CONFIG_AUTO}, {0}};
static const ValueWord auto_as_zero[] = {{"auto", 0}, {0}};
static const ValueWord never[] = {{"never", CONFIG_NEVER}, {0}};
static const ValueWord none_as_zero[] = {{"none", 0}, {0}};
static const ValueWord all[] = {{"all", CONFIG_ALL}, {0}};
static const ValueWord all_as_zero[] = {{"all", 0}, {0}};

static const ValueWord to_deadline[] = {{"auto", CONFIG_OPEN_STEPS}, {0}};

/* clang-format off */
#define MODEL(name) "model", #name, offsetof(Config, model.name)
#define BERT(name) "BERT model", #name, offsetof(Config, model.name)
#define MODERNBERT(name) "ModernBERT model", #name, offsetof(Config, model.name)
#define TASK(name) "data", #name, offsetof(Config, task.name)
#define FINE_TUNING(name) "fine-tuning", #name, offsetof(Config, task.name)
#define KEY(group, name) group, #name, offsetof(Config, name)
#define INT(least, most) {VALUE_INT, least, most, NULL}
#define INT_OR(words, least, most) {VALUE_INT, least, most, words}
#define REAL(least, most) {VALUE_REAL, least, most, NULL}
#define CHOICE(words) {VALUE_CHOICE, 0, 0, words}
#define BOOLEAN {VALUE_BOOLEAN, 0, 0, NULL}
#define NAME {VALUE_NAME, 0, 0, NULL}
#define PATH {VALUE_PATH, 0, 0, NULL}

const Key config_keys[] = {
    {MODEL(model_type), CHOICE(model_type_words), "bert", CHANGE_REFUSED, 
     "The architecture. Defaults follow transformers' for each, and only bert has NSP."},
    {MODEL(vocab_size), INT_OR(auto_as_zero, 6, 1 << 22), "auto", CHANGE_REFUSED,
     "Must match the vocabulary; auto takes its size. If a vocabulary is trained, its maximum size."},
    {MODEL(hidden_size), INT(8, OPS_MAX_NORM_WIDTH), "768", CHANGE_REFUSED,
     "Width of the encoder: a multiple of 8 and of the number of heads."},
    {MODEL(num_hidden_layers), INT(1, 256), "12", CHANGE_REFUSED, "Number of encoder layers."},
    {MODEL(num_attention_heads), INT(1, 512), "12", CHANGE_REFUSED,
     "Attention heads per layer. Head sizes of 32 and 64 run on tensor cores."},
    {MODEL(intermediate_size), INT(8, OPS_MAX_GATE_WIDTH), "3072", CHANGE_REFUSED,
     "Width of the feed-forward block: a multiple of 8."},
    {MODEL(max_position_embeddings), INT(8, 65536), "512", CHANGE_REFUSED,
     "Longest sequence that the model supports: at least seq_len, or 2 more for RoBERTa. With init, it may grow."},
    {MODEL(initializer_range), REAL(0, 10), "0.02", CHANGE_REFUSED, "Standard deviation of the initial weights."},
    {KEY("model", init), PATH, "", CHANGE_REFUSED,
     "Start a new run from this model's weights, shape and vocabulary: a folder, or a name in the Hugging Face cache."},
    {KEY("model", init_optimizer), BOOLEAN, "false", CHANGE_REFUSED,
     "With init, keep the optimizer's moments too. It must name a checkpoint that pretrain wrote."},

    {BERT(type_vocab_size), INT(1, 1024), "2", CHANGE_REFUSED, "Number of segment types; NSP needs two."},
    {BERT(hidden_act), CHOICE(activations), "gelu", CHANGE_REFUSED,
     "gelu is the exact erf form; gelu_new, or gelu_pytorch_tanh, is the tanh form."},
    {BERT(hidden_dropout_prob), REAL(0, 0.9), "0.1", CHANGE_APPLIED,
     "Dropout after the embeddings and each block."},
    {BERT(attention_probs_dropout_prob), REAL(0, 0.9), "0.1", CHANGE_APPLIED, "Dropout on attention weights."},
    {BERT(layer_norm_eps), REAL(1e-30, 1), "1e-12", CHANGE_REFUSED, "Added to the variance in layernorm."},
    {BERT(adapter_size), INT(0, OPS_MAX_NORM_WIDTH), "0", CHANGE_REFUSED,
     "Adapter bottleneck width, a multiple of 8. Above 0, only the adapters and layernorms are trained."},

    {MODERNBERT(hidden_activation), CHOICE(activations), "gelu", CHANGE_REFUSED,
     "Activation of the gated feed-forward block. The MLM head always uses gelu."},
    {MODERNBERT(embedding_dropout), REAL(0, 0.9), "0", CHANGE_APPLIED, "Dropout after the embeddings."},
    {MODERNBERT(attention_dropout), REAL(0, 0.9), "0", CHANGE_APPLIED,
     "Dropout on attention weights and after the attention output projection."},
    {MODERNBERT(mlp_dropout), REAL(0, 0.9), "0", CHANGE_APPLIED, "Dropout after the gated activation."},
    {MODERNBERT(norm_eps), REAL(1e-30, 1), "1e-05", CHANGE_REFUSED, "Added to the variance in layernorm."},
    {MODERNBERT(initializer_cutoff_factor), REAL(0.5, 100), "2", CHANGE_REFUSED,
     "Initial weights are truncated at this many standard deviations."},
    {MODERNBERT(local_attention), INT(2, 65536), "128", CHANGE_REFUSED,
     "Sliding window of the local layers: a token attends to half this many on each side."},
    {MODERNBERT(global_attn_every_n_layers), INT(1, 256), "3", CHANGE_REFUSED,
     "Layer 0 and every Nth layer after it use global attention."},
    {MODERNBERT(global_rope_theta), REAL(1, 1e12), "160000", CHANGE_REFUSED, "RoPE base of the global layers."},
    {MODERNBERT(local_rope_theta), REAL(1, 1e12), "10000", CHANGE_REFUSED, "RoPE base of the local layers."},
    {MODERNBERT(classifier_pooling), CHOICE(poolings), "cls", CHANGE_APPLIED,
     "What a fine-tuned classifier reads: the first token's state, or the mean over all tokens."},

    {KEY("data", data), PATH, "", CHANGE_APPLIED,
     "Shards, or text to prepare once under out; commas separate paths. Default: a trial on the built-in sample."},
    {KEY("data", data_weights), {VALUE_WEIGHTS, 0, 1e15, NULL}, "", CHANGE_REFUSED,
     "Each entry's share of the tokens in data, such as 0.7,0.3. Default: all rows are shuffled together."},
    {KEY("data", eval_data), PATH, "", CHANGE_APPLIED,
     "Shards or text to evaluate on. Default: the documents that prepare held out, if any."},
    {KEY("data", layout), NAME, "auto", CHANGE_APPLIED,
     "The format of text in data and eval_data, as for prepare. auto detects it for each file."},
    {KEY("data", field), NAME, "", CHANGE_APPLIED,
     "The JSON field or the column to read. Default: text, or else input_ids. In fine-tuning, a,b is a pair."},
    {KEY("data", encoding), NAME, "", CHANGE_APPLIED,
     "The text's encoding, as iconv names it, such as cp1252. Default: UTF-8, or what a byte order mark says."},
    {KEY("data", skip_bad_records), BOOLEAN, "false", CHANGE_APPLIED,
     "Count a bad record or file and go on, instead of stopping at it."},
    {KEY("data", holdout), REAL(0, 0.5), "0", CHANGE_APPLIED,
     "Share of the documents in text to set aside for evaluation, such as 0.01."},
    {KEY("data", vocab), PATH, "", CHANGE_APPLIED,
     "A vocab.txt, a tokenizer.json or a model. Default: that of init or of the shards, or else trained on the text."},
    {KEY("data", tokenizer), CHOICE(tokenizers), "wordpiece", CHANGE_APPLIED,
     "The kind of vocabulary to train when none is given. bpe is byte-level, and loses no text."},
    {KEY("data", lower_case), CHOICE(casings), "auto", CHANGE_APPLIED,
     "Lower-case text and strip accents. auto follows the vocabulary."},
    {KEY("data", seq_len), INT(8, BATCH_MAX_SEQ_LEN), "128", CHANGE_REFUSED,
     "Tokens per row. Several examples are packed into a row."},
    {TASK(mask_prob), REAL(0, 1), "0.15", CHANGE_APPLIED,
     "Fraction of the tokens that are masked and predicted."},
    {TASK(whole_word_mask), BOOLEAN, "false", CHANGE_APPLIED, "Mask all pieces of a word together."},
    {TASK(nsp), BOOLEAN, "true", CHANGE_REFUSED, "Train with next-sentence prediction."},

    {"fine-tuning", "task", offsetof(Config, task.kind), CHOICE(tasks), "auto", CHANGE_REFUSED,
     "What finetune trains the model to do. auto tells it from the data."},
    {KEY("fine-tuning", label_field), NAME, "", CHANGE_APPLIED,
     "The JSON field or the column that holds the labels, by name or number. Default: found in the data."},
    {FINE_TUNING(classifier_dropout), {VALUE_REAL, 0, 0.9, automatic}, "auto", CHANGE_APPLIED,
     "Dropout in the task's head. auto follows the model, as transformers does."},
    {FINE_TUNING(doc_stride), INT(0, BATCH_MAX_SEQ_LEN), "128", CHANGE_REFUSED,
     "For span: the tokens that neighbouring windows of a long context share, up to half a window."},

    {KEY("optimizer", optimizer), CHOICE(optimizers), "adamw", CHANGE_REFUSED,
     "PyTorch's AdamW, or NVIDIA's LAMB."},
    {KEY("optimizer", learning_rate), REAL(0, 1e30), "0.0001", CHANGE_APPLIED, "Peak learning rate."},
    {KEY("optimizer", schedule), CHOICE(schedules), "linear", CHANGE_APPLIED,
     "Learning rate schedule after the warm-up. wsd holds the peak, then decays over decay_steps."},
    {KEY("optimizer", warmup_steps), INT_OR(automatic, 0, MAX_STEPS), "auto", CHANGE_APPLIED,
     "Steps over which the learning rate rises from 0. auto is a tenth of steps, at most 10000."},
    {KEY("optimizer", warmup_ratio), {VALUE_REAL, 0, 1, automatic}, "auto", CHANGE_APPLIED,
     "The warm-up as a fraction of the run, instead of warmup_steps."},
    {KEY("optimizer", decay_steps), INT_OR(automatic, 0, MAX_STEPS), "auto", CHANGE_APPLIED,
     "Length of wsd's final decay. auto is a fifth of steps."},
    {KEY("optimizer", weight_decay), REAL(0, 100), "0.01", CHANGE_APPLIED,
     "Decoupled weight decay. Biases and layernorms are excluded."},
    {KEY("optimizer", beta1), REAL(0, 0.999999), "0.9", CHANGE_APPLIED, "Decay rate of the first moment."},
    {KEY("optimizer", beta2), REAL(0, 0.999999), "0.999", CHANGE_APPLIED, "Decay rate of the second moment."},
    {KEY("optimizer", epsilon), REAL(1e-30, 1), "1e-08", CHANGE_APPLIED,
     "Added to the square root of the second moment."},
    {KEY("optimizer", max_grad_norm), REAL(0, 1e30), "1", CHANGE_APPLIED,
     "Gradients are clipped to this global norm; 0 turns clipping off."},

    {KEY("batch", batch_size), INT(1, 1 << 20), "256", CHANGE_REFUSED,
     "Rows per optimizer step, over all ranks. In fine-tuning it counts examples."},
    {KEY("batch", micro_batch), INT_OR(automatic, 1, 1 << 20), "auto", CHANGE_APPLIED,
     "Rows per forward and backward pass. It affects speed and memory, and results only through rounding."},
    {KEY("batch", recompute), BOOLEAN, "false", CHANGE_APPLIED,
     "Activation checkpointing: run each layer again in the backward pass, to save memory."},

    {KEY("run", device), {VALUE_DEVICE, 0, 1023, devices}, "auto", CHANGE_APPLIED,
     "gpu never falls back to the CPU. auto uses the CPU only on a machine with no NVIDIA GPU."},
    {KEY("run", gpus), INT_OR(all, 1, 64), "1", CHANGE_FREE,
     "Number of ranks to start on each machine, one per GPU, counting up from device."},
    {KEY("run", rank_timeout), {VALUE_DURATION, 1, 1e9, NULL}, "600", CHANGE_FREE,
     "How long to wait for a rank that is missing, unresponsive or stalled."},
    {KEY("run", precision), CHOICE(precisions), "auto", CHANGE_APPLIED,
     "Compute precision; master weights are always fp32. auto picks the fastest other than fp8, which needs sm_89."},
    {KEY("run", fp16_accumulation), BOOLEAN, "false", CHANGE_APPLIED,
     "Accumulate the layers' matmuls in fp16, up to twice as fast on GeForce cards. Uses precision = fp16."},
    {KEY("run", kernels), PATH, "auto", CHANGE_APPLIED,
     "auto tests and times the GPU kernel variants; baseline uses none; specialized uses all; or a saved plan's path."},
    {KEY("run", cuda_graphs), BOOLEAN, "true", CHANGE_APPLIED, "Replay each step as CUDA graphs."},
    {KEY("run", threads), INT_OR(auto_as_zero, 0, 4096), "auto", CHANGE_FREE,
     "CPU threads; auto uses every available core. Results do not depend on it."},
    {KEY("run", seed), {VALUE_INT64, 0, MAX_SEED, NULL}, "42", CHANGE_REFUSED,
     "Seeds the initial weights, row order, masks and dropout."},
    {KEY("run", steps), INT_OR(to_deadline, 1, MAX_STEPS), "100000", CHANGE_APPLIED,
     "Total optimizer steps. With schedule = wsd, auto runs as many as time_limit allows."},
    {KEY("run", epochs), {VALUE_REAL, 1e-9, MAX_STEPS, auto_as_zero}, "auto", CHANGE_APPLIED,
     "Passes over the data, instead of steps. It may be a fraction."},
    {KEY("run", stop_after), INT_OR(never, 0, MAX_STEPS), "never", CHANGE_FREE,
     "Save and exit at this step, without changing the schedule."},
    {KEY("run", time_limit), {VALUE_DURATION, 0, 1e9, none_as_zero}, "none", CHANGE_FREE,
     "Save and exit once this process has run for this long."},
    {KEY("run", out), PATH, "", CHANGE_FREE,
     "The run's folder; given alone, it resumes that run. Default: runs/NAME, where NAME is the config's name."},
    {KEY("run", resume), PATH, "auto", CHANGE_FREE,
     "auto resumes from the newest good checkpoint in out; never requires a new run; or a checkpoint's path."},
    {KEY("run", log_every), INT(1, MAX_STEPS), "10", CHANGE_APPLIED, "Steps between progress reports."},
    {KEY("run", eval_every), INT(0, MAX_STEPS), "1000", CHANGE_APPLIED,
     "Steps between evaluations; 0 evaluates only at the end."},
    {KEY("run", checkpoint_every), {VALUE_PERIOD, 0, MAX_STEPS, NULL}, "30m", CHANGE_APPLIED,
     "Steps or time between checkpoints; 0 saves only on stopping."},
    {KEY("run", keep_checkpoints), INT_OR(all_as_zero, 0, MAX_STEPS), "3", CHANGE_APPLIED,
     "Number of recent checkpoints to keep, besides the best one."},
    {0},
};
/* clang-format on */

_Static_assert(COUNT_OF(config_keys) <= CONFIG_MAX_KEYS, "Config has a source for each key");

const Key *key_find(const char *name)
{
    for (const Key *key = config_keys; key->name; key++)
        if (suggest_same_name(name, key->name))
            return key;
    return NULL;
}

Suggestion key_nearest(const char *name)
{
    Suggestion suggestion = {.typed = name};
    for (const Key *key = config_keys; key->name; key++)
        suggest_offer(&suggestion, key->name);
    return suggestion;
}

const Key *key_find_equivalent(const char *name)
{
    static const char *const names[][2] = {
        {"lr", "learning_rate"},
        {"max_steps", "steps"},
        {"num_train_steps", "steps"},
        {"num_train_epochs", "epochs"},
        {"warmup_proportion", "warmup_ratio"},
        {"num_warmup_steps", "warmup_steps"},
        {"lr_scheduler_type", "schedule"},
        {"output_dir", "out"},
        {"output", "out"},
        {"train_file", "data"},
        {"input_file", "data"},
        {"validation_file", "eval_data"},
        {"vocab_file", "vocab"},
        {"do_lower_case", "lower_case"},
        {"max_seq_length", "seq_len"},
        {"mlm_probability", "mask_prob"},
        {"masked_lm_prob", "mask_prob"},
        {"train_batch_size", "batch_size"},
        {"per_device_train_batch_size", "micro_batch"},
        {"gradient_accumulation_steps", "micro_batch"},
        {"gradient_checkpointing", "recompute"},
        {"logging_steps", "log_every"},
        {"eval_steps", "eval_every"},
        {"save_steps", "checkpoint_every"},
        {"save_total_limit", "keep_checkpoints"},
        {"init_checkpoint", "init"},
        {"model_name_or_path", "init"},
        {"nproc_per_node", "gpus"},
        {"num_gpus", "gpus"},
        {"ddp_timeout", "rank_timeout"},
        {"fp16", "precision"},
        {"bf16", "precision"},
    };
    for (int i = 0; i < COUNT_OF(names); i++)
        if (suggest_same_name(name, names[i][0]))
            return key_find(names[i][1]);
    return NULL;
}

static void set_default(Config *config, const Key *key, const char *text)
{
    if (key_source(key, config) == SOURCE_DEFAULT)
        value_parse(&key->spec, text, (char *)config + key->offset, &(Error){0});
}

/* Resets the defaults of any model type that was set earlier, then applies this type's. */
static void take_architecture_defaults(Config *config)
{
    for (int type = 0; type < MODEL_TYPE_COUNT; type++)
        for (const KeyValue *each = model_types[type].defaults; each->name; each++)
            set_default(config, key_find(each->name), key_find(each->name)->default_text);
    for (const KeyValue *each = model_types[config->model.model_type].defaults; each->name; each++)
        set_default(config, key_find(each->name), each->value);
}

/* transformers reads a warmup_steps below 1 as a ratio. Returns false. */
static bool suggest_ratio(const Key *key, const char *text, Error *error)
{
    const double number = strtod(text, NULL);
    if (key->offset == offsetof(Config, warmup_steps) && number > 0 && number < 1)
        error_write(error, error->kind, "%s. For a fraction of the run, set warmup_ratio", error->message);
    return false;
}

bool key_set(const Key *key, Config *config, const char *text, ConfigSource source, Error *error)
{
    if (source < key_source(key, config)) {
        Config unused;
        return value_parse(&key->spec, text, (char *)&unused + key->offset, error);
    }
    config->sources[key - config_keys] = source;
    if (!value_parse(&key->spec, text, (char *)config + key->offset, error))
        return suggest_ratio(key, text, error);
    if (key->offset == offsetof(Config, model.model_type))
        take_architecture_defaults(config);
    return true;
}

static bool is_listed(const Key *key, const char *const *names)
{
    while (*names && strcmp(*names, key->name) != 0)
        names++;
    return *names != NULL;
}

bool key_applies(const Key *key, const Config *config)
{
    for (int type = 0; type < MODEL_TYPE_COUNT; type++)
        if (is_listed(key, model_types[type].keys))
            return is_listed(key, model_types[config->model.model_type].keys);
    return true;
}

const Key *key_counterpart(const Key *key, const Config *config)
{
    static const char *const similar[][8] = {{"hidden_act", "hidden_activation"},
                                             {"layer_norm_eps", "norm_eps"},
                                             {"attention_probs_dropout_prob", "attention_dropout"},
                                             {"hidden_dropout_prob", "mlp_dropout", "embedding_dropout"}};
    for (int i = 0; i < COUNT_OF(similar); i++) {
        if (!is_listed(key, similar[i]))
            continue;
        for (const char *const *name = similar[i]; *name; name++)
            if (key_applies(key_find(*name), config))
                return key_find(*name);
    }
    return NULL;
}

ValueText key_format(const Key *key, const Config *config)
{
    return value_format(&key->spec, (const char *)config + key->offset);
}

ConfigSource key_source(const Key *key, const Config *config)
{
    return config->sources[key - config_keys];
}
