#include "compile/dialect.h"

#include "compile/attributes.h"
#include "compile/repairs.h"

enum {
    MAX_MACRO_CHAIN = 8
};

typedef struct {
    bool promotion;
    bool standard;
    bool warp;
    bool texture_use;
    bool texture_class; /* the source has a `texture` or `surface` of its own */
    bool cpp;
    bool int64;
    bool int128;
    bool designator;
} Mentions;

static void read_word(const Tokens *tokens, int index, Mentions *mentions)
{
    static const char *const promoted[] = {"pow", "isnan", "isinf", "isfinite", "signbit", NULL};
    static const char *const warp[] = {"__shfl", "__shfl_up", "__shfl_down", "__shfl_xor",
                                       "__any",  "__all",     "__ballot",    NULL};
    static const char *const int128[] = {"__int128", "__int128_t", "__uint128_t", NULL};
    static const char *const reference_words[] = {"texture", "surface", NULL};
    static const char *const class_keys[] = {"struct", "class", NULL};
    mentions->int64 |= token_is(tokens, index, "int64_t") || token_is(tokens, index, "uint64_t");
    mentions->designator |= token_is(tokens, index - 1, ".") && token_is(tokens, index - 2, "{");
    mentions->promotion |= token_is_one_of(tokens, index, promoted);
    mentions->standard |= token_is(tokens, index, "std") && !(token_is(tokens, index - 1, "::") &&
                                                              token_is(tokens, index - 2, "cuda"));
    mentions->cpp |=
        token_is(tokens, index, "template") || token_is(tokens, index, "operator") ||
        (token_is(tokens, index, "namespace") && !token_is(tokens, index - 1, "using"));
    if (token_is_one_of(tokens, index, reference_words)) {
        mentions->texture_use |= is_reference_type(tokens, index);
        mentions->texture_class |= token_is_one_of(tokens, index - 1, class_keys);
    } else if (tokens->text[tokens->items[index].start] == '_') {
        mentions->warp |= token_is_one_of(tokens, index, warp);
        mentions->int128 |= token_is_one_of(tokens, index, int128);
    }
}

static void read_words(const Tokens *tokens, Mentions *mentions)
{
    for (int i = 0; i < tokens->count; i++) {
        /* The scanner may ignore a branch that the compiler takes. */
        Token token = tokens->items[i];
        token.kind = TOKEN_WORD;
        if (tokens->items[i].kind == TOKEN_IGNORED)
            read_word(&(Tokens){tokens->text, &token, 1}, 0, mentions);
        else if (tokens->items[i].kind == TOKEN_WORD)
            read_word(tokens, i, mentions);
    }
}

void dialect_read(Dialect *dialect, Sources *sources)
{
    const Options *options = sources->search.options;
    Text pre_includes = {0};
    for (int i = 0; i < options->pre_includes.count; i++)
        sources_include(sources, options->pre_includes.items[i], false, &pre_includes);
    sources->failed |=
        !scan_start(&dialect->macros, text_string(&options->macros), options->macros.length);

    /* What a macro includes was not scanned, and may need any part. */
    bool unseen = sources->has_computed_include;
    Mentions mentions = {.promotion = unseen, .standard = unseen || options->relaxed_constexpr};
    read_words(&dialect->macros.directives, &mentions);
    for (int i = 0; i < sources->count; i++) {
        if (!sources->files[i]->is_ours) {
            read_words(&sources->files[i]->scan.code, &mentions);
            read_words(&sources->files[i]->scan.directives, &mentions);
        }
    }
    dialect->is_cpp = mentions.cpp || sources->uses_toolkit || unseen;
    dialect->has_textures = mentions.texture_use && !mentions.texture_class;
    dialect->has_int64 = mentions.int64;
    dialect->has_int128 = mentions.int128;
    dialect->has_designators = mentions.designator;

    sources_include(sources, "nvcc/prelude.h", true, &dialect->prelude);
    platform_read(&dialect->platform, sources, &dialect->prelude);
    if (mentions.promotion)
        sources_include(sources, "nvcc/promotion.h", true, &dialect->prelude);
    if (mentions.standard)
        sources_include(sources, "nvcc/std.h", true, &dialect->prelude);
    if (mentions.warp)
        sources_include(sources, "nvcc/warp.h", true, &dialect->prelude);
    if (dialect->has_textures)
        sources_include(sources, "pycudac-textures.h", true, &dialect->prelude);
    text_append(&dialect->prelude, text_string(&pre_includes));
    sources->failed |= dialect->prelude.failed || pre_includes.failed;
    text_free(&pre_includes);
}

void dialect_prepare(const Dialect *dialect, Sources *sources, Annotations *annotations)
{
    bool found_more = true;
    for (int round = 0; found_more && round < MAX_MACRO_CHAIN; round++) {
        found_more = annotations_collect(annotations, &dialect->macros);
        for (int i = 0; i < sources->count; i++)
            found_more |= annotations_collect(annotations, &sources->files[i]->scan);
    }
    sources->failed |= annotations->device.failed || annotations->kernel.failed;

    platform_rename_tests(sources);
    attributes_repair(sources);
    if (dialect->has_textures)
        repair_references(sources);
}

void dialect_free(Dialect *dialect)
{
    text_free(&dialect->prelude);
    scan_free(&dialect->macros);
}
