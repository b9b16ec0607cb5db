#include "compile/platform.h"

#if defined(__x86_64__)
#define PROCESSOR "#define __PYCUDAC_X86_64\n"
#elif defined(__aarch64__)
#define PROCESSOR "#define __PYCUDAC_AARCH64\n"
#else
#define PROCESSOR ""
#endif

enum {
    DENIABLE = PLATFORM_GCC | PLATFORM_SYSTEM
};

static unsigned subject_of(const Tokens *tokens, int index)
{
    static const char *const gcc[] = {"__GNUC__", "__GNUG__", "__GNUC_MINOR__",
                                      "__GNUC_PATCHLEVEL__", NULL};
    static const char *const host[] = {
        "__linux__", "__linux",   "__gnu_linux__", "__unix__",    "__unix", "__x86_64__",
        "__x86_64",  "__amd64__", "__amd64",       "__aarch64__", NULL};
    static const char *const data_model[] = {
        "__BYTE_ORDER__",  "__BYTE_ORDER",       "BYTE_ORDER",        "__WORDSIZE",
        "_LP64",           "__SIZEOF_POINTER__", "__SIZEOF_SIZE_T__", "__SIZEOF_LONG_LONG__",
        "__SIZEOF_LONG__", "__SIZEOF_INT__",     "__CHAR_BIT__",      NULL};
    if (token_is_one_of(tokens, index, gcc))
        return PLATFORM_GCC;
    if (token_is_one_of(tokens, index, host))
        return PLATFORM_SYSTEM;
    return token_is_one_of(tokens, index, data_model) ? PLATFORM_DATA_MODEL : 0;
}

void platform_read(Platform *platform, Sources *sources, Text *prelude)
{
    for (int i = 0; i < sources->count; i++) {
        const Tokens *tokens = &sources->files[i]->scan.directives;
        for (int k = 0; !sources->files[i]->is_ours && k < tokens->count; k++)
            platform->asked |= subject_of(tokens, k);
    }
    if (platform->asked) {
        text_append(prelude, PROCESSOR);
        sources_include(sources, "nvcc/platform.h", true, prelude);
    }
}

static void rename_in(Rewrite *rewrite)
{
    static const char *const setters[] = {"define", "undef", NULL};
    const Tokens *tokens = &rewrite->scan->directives;
    for (int i = 0; i < tokens->count; i++) {
        Token token = tokens->items[i];
        if (subject_of(tokens, i) & DENIABLE)
            rewrite_replace(rewrite, token.start, 0, "__pycudac_");
        else if (token_is(tokens, i, "__NVCC__") && !token_is_one_of(tokens, i - 1, setters))
            rewrite_replace(rewrite, token.start, token.length, "__CUDACC_VER_MAJOR__");
    }
}

void platform_rename_tests(Sources *sources)
{
    for (int i = 0; i < sources->count; i++) {
        Rewrite rewrite = {.scan = &sources->files[i]->scan};
        if (!sources->files[i]->is_ours)
            rename_in(&rewrite);
        sources->failed |= !rewrite_finish(&rewrite);
    }
}

bool platform_try_next(Platform *platform)
{
    if (platform->settled || !(platform->asked & DENIABLE))
        return false;
    do
        platform->denied = (platform->denied + 1) & DENIABLE;
    while (platform->denied & ~platform->asked);
    platform->settled = platform->denied == 0;
    return true;
}

void platform_write(const Platform *platform, Text *source)
{
    if (platform->denied)
        text_format(source, "#define __PYCUDAC_DENIED %u\n", platform->denied);
}

void platform_explain(const Platform *platform, Text *log)
{
    static const char *const names[] = {
        [PLATFORM_GCC] = "__GNUC__",
        [PLATFORM_SYSTEM] = "__linux__ and the processor's macro",
        [DENIABLE] = "__GNUC__, __linux__ and the processor's macro",
    };
    if (platform->denied) {
        text_format(log,
                    "warning: the branches that nvcc takes do not compile under NVRTC, so %s went "
                    "undefined. Check that the other branches mean the same, or guard the "
                    "code with #ifndef __CUDACC_RTC__\n",
                    names[platform->denied]);
    }
}
