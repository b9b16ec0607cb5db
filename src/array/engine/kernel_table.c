#include "array/engine/kernel_table.h"

#include "array/engine/word_table.h"
#include "driver/module/builtin.h"

extern const EmbeddedFile kernel_files[];

static void clear_table(void *table)
{
    word_table_clear(table);
}

static ContextLocal tables = {.size = sizeof(WordTable), .clear = clear_table};

static uint64_t *entry_of(Context *context, const KernelKey *key)
{
    WordTable *table = context_local(context, &tables);
    uint64_t *entry = table ? word_table_at(table, key, sizeof *key) : NULL;
    if (table && !entry)
        PyErr_NoMemory();
    return entry;
}

static CUfunction compile(Context *context, const KernelFamily *family, const void *details)
{
    static const char *const options[] = {"--fmad=false", NULL};
    Text source = {0};
    family->write(&source, details);
    BuiltinProgram program = {text_string(&source), kernel_files, options};
    CUfunction function = NULL;
    if (source.failed)
        PyErr_NoMemory();
    else if (builtin_load(context, &program, &family->name, 1, &function) < 0)
        function = NULL;
    text_free(&source);
    return function;
}

CUfunction kernel_find(Context *context, const KernelKey *key, const void *details)
{
    uint64_t *entry = entry_of(context, key);
    if (!entry || *entry)
        return entry ? (CUfunction)(uintptr_t)*entry : NULL;
    CUfunction function = compile(context, key->family, details);
    /* The entry is found again, since compiling lets other threads run. */
    entry = function ? entry_of(context, key) : NULL;
    if (!entry)
        return NULL;
    *entry = (uintptr_t)function;
    return function;
}
