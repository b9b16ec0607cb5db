#include "compile/attributes.h"

#include <string.h>

enum {
    MAX_HEAD_TOKENS = 64,      /* from `struct` to its brace */
    MAX_ATTRIBUTE_TOKENS = 64, /* of all those after the brace, or in a macro */
    MAX_MACROS = 64,
    MAX_MACRO_CHAIN = 4,
};

static bool is_macro(const Strings *macros, const Tokens *tokens, int index)
{
    for (int i = 0; i < macros->count; i++) {
        if (token_is(tokens, index, macros->items[i]))
            return true;
    }
    return false;
}

static bool is_attribute(const Strings *macros, const Tokens *tokens, int index)
{
    static const char *const words[] = {"__attribute__", "__attribute",       "__align__",
                                        "alignas",       "__builtin_align__", NULL};
    return token_is_one_of(tokens, index, words) || is_macro(macros, tokens, index);
}

static bool sets_layout(const Strings *macros, const Tokens *tokens, int first, int end)
{
    static const char *const words[] = {"packed",    "__packed__",        "aligned", "__aligned__",
                                        "__align__", "__builtin_align__", NULL};
    for (int i = first; i < end; i++) {
        if (token_is_one_of(tokens, i, words) || is_macro(macros, tokens, i))
            return true;
    }
    return false;
}

/* As in `#define PACKED __attribute__((packed))`. */
static void collect_macros(Strings *macros, const Tokens *tokens)
{
    for (int i = 0; i < tokens->count && macros->count < MAX_MACROS; i++) {
        Token name = token_at(tokens, i + 2);
        if (tokens->items[i].kind != TOKEN_DIRECTIVE || !token_is(tokens, i + 1, "define") ||
            name.kind != TOKEN_WORD || is_macro(macros, tokens, i + 2))
            continue;
        int body = i + 3;
        int end = body;
        while (end < tokens->count && end < i + MAX_ATTRIBUTE_TOKENS &&
               tokens->items[end].kind != TOKEN_DIRECTIVE)
            end++;
        if (token_is(tokens, body, "(")) {
            while (body < end && !token_is(tokens, body - 1, ")"))
                body++;
        }
        if (is_attribute(macros, tokens, body) && sets_layout(macros, tokens, body, end))
            strings_add_bytes(macros, tokens->text + name.start, name.length);
    }
}

static int skip_attribute(const Tokens *tokens, int index)
{
    return token_is(tokens, index + 1, "(") ? token_skip(tokens, index + 1) : index + 1;
}

/* The opening brace of the type that a class key defines, or -1 if it defines none. */
static int find_body(const Strings *macros, const Tokens *tokens, int key)
{
    static const char *const stops[] = {";", "(", ")", "=", "}", NULL};
    int index = key + 1;
    while (index < key + MAX_HEAD_TOKENS && !token_is_one_of(tokens, index, stops) &&
           !token_is_class_key(tokens, index)) {
        if (token_is(tokens, index, "{"))
            return index;
        index = is_attribute(macros, tokens, index) ? skip_attribute(tokens, index) : index + 1;
    }
    return -1;
}

/* On one line, and without comments. */
static void append_tokens(const Tokens *tokens, int first, int end, Text *text)
{
    for (int i = first; i < end; i++) {
        Token before = tokens->items[i - 1];
        if (i == first || before.start + before.length < tokens->items[i].start)
            text_append(text, " ");
        token_append(tokens, i, text);
    }
}

static void move_to_front(Rewrite *rewrite, const Strings *macros, int key, int body)
{
    const Tokens *tokens = &rewrite->scan->code;
    int first = token_skip(tokens, body);
    int end = first;
    while (end <= first + MAX_ATTRIBUTE_TOKENS && is_attribute(macros, tokens, end))
        end = skip_attribute(tokens, end);
    if (end > first + MAX_ATTRIBUTE_TOKENS || end >= tokens->count ||
        !sets_layout(macros, tokens, first, end))
        return;
    /* One that stands under a condition must stay there. */
    size_t start = tokens->items[first - 1].start;
    if (memchr(tokens->text + start, '#', tokens->items[end - 1].start - start))
        return;
    Text moved = {0};
    append_tokens(tokens, first, end, &moved);
    text_append(&moved, " ");
    scan_blank(rewrite->scan, first, end - 1);
    rewrite_replace(rewrite, tokens->items[key].start + tokens->items[key].length, 0,
                    text_string(&moved));
    rewrite->result.failed |= moved.failed;
    text_free(&moved);
}

static bool move_trailing(Scan *scan, const Strings *macros)
{
    Rewrite rewrite = {.scan = scan};
    for (int i = 0; i < scan->code.count; i++) {
        int body = token_is_class_key(&scan->code, i) ? find_body(macros, &scan->code, i) : -1;
        if (body >= 0)
            move_to_front(&rewrite, macros, i, body);
    }
    return rewrite_finish(&rewrite);
}

/* The prelude erases every other __declspec. */
static bool respell_declspec(Scan *scan, const Tokens *tokens)
{
    static const char *const words[] = {"__declspec", "_declspec", NULL};
    Rewrite rewrite = {.scan = scan};
    for (int i = 0; i < tokens->count; i++) {
        if (token_is_one_of(tokens, i, words) && token_is(tokens, i + 1, "(") &&
            token_is(tokens, i + 2, "align")) {
            Token word = tokens->items[i];
            Token align = tokens->items[i + 2];
            rewrite_replace(&rewrite, word.start, word.length, "__pycudac_declspec");
            rewrite_replace(&rewrite, align.start, align.length, "__align__");
        }
    }
    return rewrite_finish(&rewrite);
}

void attributes_repair(Sources *sources)
{
    Strings macros = {0};
    for (int round = 0, known = -1; round < MAX_MACRO_CHAIN && macros.count > known; round++) {
        known = macros.count;
        for (int i = 0; i < sources->count; i++)
            collect_macros(&macros, &sources->files[i]->scan.directives);
    }
    for (int i = 0; i < sources->count; i++) {
        Scan *scan = &sources->files[i]->scan;
        if (!sources->files[i]->is_ours) {
            sources->failed |= !move_trailing(scan, &macros) ||
                               !respell_declspec(scan, &scan->code) ||
                               !respell_declspec(scan, &scan->directives);
        }
    }
    sources->failed |= macros.failed;
    strings_free(&macros);
}
