/* preset.c: the presets are the embedded files under configs/. */
#include "config/preset.h"

#include <string.h>

static const char preset_folder[] = "configs/";

EmbeddedFile preset_at(int number)
{
    for (const EmbeddedFile *file = embedded_files; file->name; file++)
        if (strncmp(file->name, preset_folder, strlen(preset_folder)) == 0 && number-- == 0)
            return (EmbeddedFile){file->name + strlen(preset_folder), file->text, file->size_bytes};
    return (EmbeddedFile){0};
}
