#include "array/kernel_table.h"

#include "array/word_table.h"
#include "driver/builtin.h"

extern const EmbeddedFile kernel_files[];

static void clear_table(void *table)
{
    word_table_clear(table);
}

static ContextLocal tables = {.size = sizeof(WordTable), .clear = clear_table};

CUfunction kernel_peek(Context *context, const KernelKey *key)
{
    const WordTable *table = context_local(context, &tables);
    if (!table) {
        PyErr_Clear();
        return NULL;
    }
    return (CUfunction)(uintptr_t)word_table_get(table, key, sizeof *key);
}

static CUfunction compile(Context *context, const KernelFamily *family, const void *details)
{
    /* NVRTC takes a generic lambda for host code without the second. */
    static const char *const options[] = {"--fmad=false", "-default-device", NULL};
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
    CUfunction function = kernel_peek(context, key);
    if (function)
        return function;
    function = compile(context, key->family, details);
    WordTable *table = function ? context_local(context, &tables) : NULL;
    if (!table)
        return NULL;
    /* Another thread may have compiled the same kernel meanwhile. */
    if (!word_table_get(table, key, sizeof *key) &&
        !word_table_add(table, key, sizeof *key, (uintptr_t)function)) {
        PyErr_NoMemory();
        return NULL;
    }
    return function;
}
