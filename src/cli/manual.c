/* manual.c: `pretrain manual` prints the manual page, in the macros of man(7). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/roff.h"
#include "cli/version.h"
#include "config/preset.h"
#include "util/memory.h"

typedef struct {
    const char *term, *text;
} Entry;

static const Entry variables[] = {
    {"CUDA_VISIBLE_DEVICES", "The GPUs that may be used. `--device gpu:N` counts among these."},
    {"LD_LIBRARY_PATH", "Comes first in the search for cuBLAS and NCCL. `doctor` says which it took."},
    {"VIRTUAL_ENV, CONDA_PREFIX, CUDA_HOME, CUDA_PATH, NVHPC_ROOT, PATH",
     "Environments and toolkits in which to look for cuBLAS and NCCL, if the system has none."},
    {"PRETRAIN_CACHE", "The folder for kernel plans. Default: $XDG_CACHE_HOME/pretrain, or else ~/.cache/pretrain."},
    {"TMPDIR", "The folder for temporary files. Default: /tmp."},
    {"NO_COLOR", "If it is set, `batches` highlights nothing."},
    {"RANK, WORLD_SIZE, LOCAL_RANK, LOCAL_WORLD_SIZE",
     "This process's place in a run of several, as torchrun sets them. The variables of srun, mpirun and mpiexec are "
     "read too."},
    {"MASTER_ADDR, MASTER_PORT", "Where rank 0 listens: on the first free port of the eight after MASTER_PORT."},
    {"NCCL_NVLS_ENABLE", "Defaults to 0, because NVSwitch reductions are not reproducible. 1 may be faster."},
    {"HF_HUB_CACHE, HF_HOME",
     "The Hugging Face cache is the first, or else the folder hub in the second, which defaults to "
     "~/.cache/huggingface and follows XDG_CACHE_HOME."},
    {"HF_TOKEN", "The token for private and gated repositories. Default: the file HF_TOKEN_PATH, or else the file "
                 "token in HF_HOME."},
    {"HF_ENDPOINT", "The address of a mirror of the hub."},
    {"HF_HUB_OFFLINE", "With 1, `download` sends nothing, and prints the cached folder if there is one."},
    {"HF_HUB_DOWNLOAD_TIMEOUT", "Seconds of silence before a request is tried again. Default: 30."},
    {"HF_HUB_DISABLE_IMPLICIT_TOKEN, HF_HUB_DISABLE_PROGRESS_BARS, HF_HUB_DISABLE_SYMLINKS",
     "With 1, `download` sends no token, hides its bar, or stores the files themselves in the folder."},
    {"https_proxy, http_proxy, all_proxy, no_proxy", "Proxies for `download`."},
    {"SSL_CERT_FILE, SSL_CERT_DIR", "Other certificate authorities for `download`."},
    {0}};

static const Entry statuses[] = {
    {"0", "Success. That includes a run that saved and stopped at a signal, `time_limit` or `stop_after`."},
    {"1", "Any other failure: of a device, the disk, memory or the network, or a run that diverged."},
    {"2", "Bad usage, config or input."},
    {0}};

static void print_entries(const char *title, const Entry *entries)
{
    printf(".SH %s\n", title);
    for (const Entry *entry = entries; entry->term; entry++) {
        roff_line(".TP\n", "`%s`", entry->term);
        roff_line("", "%s", entry->text);
    }
}

static void print_flag(const Flag *flag)
{
    roff_line(".TP\n", "`--%s`%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
    if (flag->value && !value_is_text(flag->spec))
        roff_line("", "%s Takes %s.", flag->help, value_describe(flag->spec).text);
    else
        roff_line("", "%s", flag->help);
}

/* Only their names, since KEYS describes them. */
static void print_key_names(const Arguments *arguments, const Flag *flags)
{
    char *names = memory_format("%s", "");
    int count = 0, all = 0;
    bool has_own = false;
    for (const Flag *flag = flags; flag->name; flag++) {
        count += flag->key != NULL;
        has_own |= flag->has_key_help;
        if (flag->key && !flag->has_key_help)
            memory_append(&names, "%s`--%s`", *names ? ", " : "", flag->name);
    }
    while (config_keys[all].name)
        all++;
    if (count && !arguments->keys)
        roff_line(".PP\n", "It takes every %skey under `KEYS`.", count < all ? "other " : "");
    else if (*names)
        roff_line(".PP\n", "It %stakes these `KEYS`: %s.", has_own ? "also " : "", names);
    free(names);
}

static void print_command(const char *name, const Arguments *arguments, const void *context)
{
    (void)context;
    roff_line(".SS ", "%s", name);
    roff_line("", "`pretrain` %s", arguments->usage);
    roff_line(".PP\n", "%s", arguments->summary);
    Flag *flags = arguments_flags(arguments);
    for (const Flag *flag = flags; flag->name; flag++)
        if (!flag->key || flag->has_key_help)
            print_flag(flag);
    print_key_names(arguments, flags);
    free(flags);
    if (arguments->examples) {
        roff_line(".PP\n", "Examples:");
        roff_examples(arguments->examples);
    }
}

static void print_keys(void)
{
    roff_line(".SH KEYS\n", "Each key is shown as a flag with its default, or with a placeholder in capitals if it has "
                            "none. In a config, write `key = value`. A key that is true or false may stand alone as a "
                            "flag, which means true.");
    Config config;
    Flag *flags = arguments_flags(&(Arguments){.config = &config});
    const char *group = "";
    for (const Flag *flag = flags; flag->name; flag++) {
        if (!flag->key)
            continue;
        if (strcmp(group, flag->key->group) != 0)
            roff_line(".SS ", "Keys of the %s", flag->key->group);
        group = flag->key->group;
        print_flag(flag);
    }
    free(flags);
}

static void print_presets(void)
{
    roff_line(".SH PRESETS\n",
              "A `--config` name that is not a file is looked up among these. `.cfg` may be left off.");
    for (int i = 0; preset_at(i).name; i++) {
        const char *comment = preset_at(i).text + strspn(preset_at(i).text, "# ");
        roff_line(".TP\n", "`%s`", preset_at(i).name);
        roff_line("", "%.*s", (int)strcspn(comment, "\n"), comment);
    }
}

static void print_introduction(const Command *commands)
{
    /* The date is empty, so that every build of a version prints the same page. */
    puts(".TH PRETRAIN 1 \"\" \"pretrain " PRETRAIN_VERSION "\" \"User Commands\"");
    /* A flag that is hyphenated at the end of a line can be neither searched for nor copied. */
    puts(".nr HY 0\n.nh\n.ds AD l\n.ad l");
    roff_line(".SH NAME\n", "pretrain - pretrain and fine-tune BERT-family encoders on GPUs or the CPU");
    roff_line(".SH SYNOPSIS\n", "`pretrain` [`--config` FILE] [--KEY VALUE]...");
    roff_line(".br\n", "`pretrain` COMMAND [ARGUMENT]...");
    roff_line(".br\n", "`pretrain help` [COMMAND]");
    roff_line(".SH DESCRIPTION\n",
              "`pretrain` trains BERT and related encoders from text, on its own CUDA kernels or on the CPU. Training "
              "needs no Python, and every checkpoint is a folder that Hugging Face transformers loads.");
    roff_line(".PP\n", "A flag is `--name value` or `--name=value`, with - or _ in the name. Anything else is an "
                       "operand, as is all that follows `--`. Every command takes `--help` or `-h`. Results go to "
                       "standard output and messages to standard error.");
    roff_line(".PP\n", "The settings of a run are its `KEYS`. They come from the defaults, then from the file or the "
                       "preset that `--config` names, and then from flags. The file has `key = value` lines and `#` "
                       "comments, or is a model's config.json.");
    roff_line(".PP\n", "The commands are:");
    for (const Command *command = commands; command->name; command++) {
        roff_line(command == commands ? ".TP 12\n" : ".PD 0\n.TP\n", "`%s`", command->name);
        roff_line("", "%s", command->summary);
    }
    puts(".PD");
}

bool command_manual(int argc, char **argv, const Command *commands, Error *error)
{
    Arguments arguments = {.usage = "manual",
                           .summary = "Prints the manual page as roff, for man to read.",
                           .examples = "  pretrain manual | man -l -\n"};
    if (!arguments_parse(&arguments, argc, argv, error))
        return false;
    print_introduction(commands);
    puts(".SH COMMANDS");
    for (const Command *command = commands; command->name; command++)
        arguments_inspect(command->name, command->run, print_command, NULL);
    print_keys();
    print_presets();
    print_entries("ENVIRONMENT", variables);
    print_entries("EXIT STATUS", statuses);
    roff_line(".SH SEE ALSO\n", "`nvidia-smi`(1), `srun`(1), `mpirun`(1)");
    roff_line(".PP\n", "The README and the docs folder cover data, training, fine-tuning, several GPUs and "
                       "troubleshooting. They are in the source, and in a package's share/doc/pretrain.");
    return true;
}
