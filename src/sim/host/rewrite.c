#include "sim/host/rewrite.h"

#include <ctype.h>

#include "sim/include/simulator_abi.h"

typedef struct Token {
    const char *start; /* NULL past either end */
    size_t length;
    const char *before; /* written ahead of it */
    const char *instead;
    const char *after;
    const struct Token *parameters; /* for the brace that opens a kernel: its parenthesis */
} Token;

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' ||
           (character & 0x80);
}

static const char *skip_raw_string(const char *quote)
{
    size_t tag_length = strcspn(quote + 1, "(");
    const char *at = quote;
    while ((at = strchr(at + 1, ')'))) {
        if (strncmp(at + 1, quote + 1, tag_length) == 0 && at[1 + tag_length] == '"')
            return at + tag_length + 2;
    }
    return quote + strlen(quote);
}

static const char *skip_token(const char *start)
{
    const char *at = start;
    if (is_word_character(*at)) {
        bool is_number = isdigit((unsigned char)*at);
        while (is_word_character(*at) || (is_number && *at == '\''))
            at++;
        return *at == '"' && at[-1] == 'R' ? skip_raw_string(at) : at;
    }
    if (*at != '"' && *at != '\'')
        return at + 1;
    for (at++; *at && *at != *start; at++)
        at += at[0] == '\\' && at[1];
    return at + (*at != '\0');
}

/* Directives that survive preprocessing, such as line markers, count as space. */
static const char *skip_space(const char *at)
{
    while (isspace((unsigned char)*at) || *at == '#')
        at = *at == '#' ? strchrnul(at, '\n') : at + 1;
    return at;
}

/* The tokens, with an empty one at each end. */
static Token *tokenize(const char *text)
{
    size_t count = 0;
    for (const char *at = skip_space(text); *at; at = skip_space(skip_token(at)))
        count++;
    Token *tokens = calloc(count + 2, sizeof *tokens);
    const char *at = text;
    for (size_t i = 1; tokens && i <= count; i++) {
        tokens[i].start = skip_space(at);
        at = skip_token(tokens[i].start);
        tokens[i].length = at - tokens[i].start;
    }
    return tokens;
}

static bool is(const Token *token, const char *text)
{
    return token->start && strncmp(token->start, text, token->length) == 0 && !text[token->length];
}

static bool is_one_of(const Token *token, const char *characters)
{
    return token->length == 1 && strchr(characters, *token->start);
}

/* The token after this one, or after the bracketed group that it opens. */
static Token *step_over(const Token *token)
{
    for (int depth = 0; token->start;) {
        depth += is_one_of(token, "([{") - is_one_of(token, ")]}");
        token++;
        if (depth <= 0)
            break;
    }
    return (Token *)token;
}

static void erase(Token *first, const Token *end)
{
    for (Token *token = first; token < end; token++)
        token->instead = "";
}

static void mark_kernel(Token *keyword)
{
    keyword->instead = "__attribute__((used))";
    const Token *parameters = NULL;
    Token *token = keyword;
    for (; token->start && !is_one_of(token, "{;"); token = step_over(token)) {
        if (is(token, "(") && !is(token - 1, "__attribute__") && !is(token - 1, "noexcept") &&
            !is(token - 1, "requires"))
            parameters = token;
    }
    if (is(token, "{"))
        token->parameters = parameters;
}

static void mark_shared(Token *keyword)
{
    Token *first = keyword;
    while (first[-1].start && !is_one_of(first - 1, ";{}"))
        first--;
    bool dynamic = false;
    Token *end = first;
    for (; end->start && !is(end, ";"); end = step_over(end)) {
        dynamic |= is(end, "extern");
        if (is(end, "extern") || is(end, "static"))
            end->instead = "";
        if (is(end, "alignas"))
            erase(end, step_over(end + 1));
    }
    keyword->instead = dynamic ? "static" : "static " SIM_SHARED_ATTRIBUTES;
    bool bound = false;
    for (Token *token = first; dynamic && token < end; token = step_over(token)) {
        if (is(token, "[") && !is(token - 1, "]")) {
            token[-1].before = "(&";
            token[-1].after = ")";
            bound = true;
        }
        Token *next = step_over(token);
        if (bound && is_one_of(next, ",;")) {
            next->before = " = __sim_dynamic_shared()";
            bound = false;
        }
    }
}

static void mark_assembly(Token *keyword)
{
    Token *open = keyword + 1;
    while (open->start && !is(open, "("))
        open++;
    if (!open->start)
        return;
    Token *close = step_over(open) - 1;
    erase(keyword, open);
    Token *token = open + 1;
    while (token < close && !is(token, ":"))
        token++;
    bool is_empty = token == open + 2 && is(open + 1, "\"\"");
    keyword->instead = is_empty ? "__sim_empty_assembly" : "__sim_assembly";
    for (; token < close; token = step_over(token)) {
        if (is(token, "("))
            token->before = ", ";
        else
            erase(token, step_over(token));
    }
}

static bool touches(const Token *token, const Token *next)
{
    return token->start + token->length == next->start;
}

/* Whether a condition holds a plain `=`, and so may be a declaration. */
static bool assigns(const Token *first, const Token *end)
{
    for (const Token *token = first; token < end; token = step_over(token)) {
        if (is(token, "=") && !is(token + 1, "=") &&
            !(is_one_of(token - 1, "=!<>") && touches(token - 1, token)))
            return true;
    }
    return false;
}

static void mark_while(Token *open)
{
    Token *close = step_over(open) - 1;
    if (is(open + 1, "0") || is(open + 1, "false") || assigns(open + 1, close))
        return;
    open->after = "__sim_tick() && (";
    close->before = ")";
}

static void mark_for(Token *open)
{
    const Token *close = step_over(open) - 1;
    for (Token *token = open + 1; token < close; token = step_over(token)) {
        if (is(token, ";") && is(token + 1, ";"))
            token->after = "__sim_tick()";
    }
}

/* A default argument may not appear in a function type, so those are left out. */
static void write_kernel_entry(const Token *open, FILE *out)
{
    fputs(" static const SimEntry " SIM_ENTRY_NAME " __attribute__((used)) = __sim_entry_of<void(",
          out);
    const Token *close = step_over(open) - 1;
    bool in_default = false;
    for (const Token *token = open + 1; token < close;) {
        const Token *next = step_over(token);
        if (is_one_of(token, "=,"))
            in_default = is(token, "=");
        for (; token < next; token++) {
            bool spaced = !touches(token - 1, token);
            if (!in_default)
                fprintf(out, "%s%.*s", spaced ? " " : "", (int)token->length, token->start);
        }
    }
    fputs(")>::entry;", out);
}

static void write_token(const Token *token, FILE *out)
{
    if (token->before)
        fputs(token->before, out);
    if (token->instead)
        fputs(token->instead, out);
    else
        fwrite(token->start, 1, token->length, out);
    if (token->after)
        fputs(token->after, out);
    if (token->parameters)
        write_kernel_entry(token->parameters, out);
}

bool rewrite(const char *text, FILE *out)
{
    Token *tokens = tokenize(text);
    if (!tokens)
        return false;
    for (Token *token = tokens + 1; token->start; token++) {
        if (is(token, "__global__"))
            mark_kernel(token);
        else if (is(token, "__shared__"))
            mark_shared(token);
        else if (is(token, "asm") || is(token, "__asm") || is(token, "__asm__"))
            mark_assembly(token);
        else if (is(token, "while") && is(token + 1, "("))
            mark_while(token + 1);
        else if (is(token, "for") && is(token + 1, "("))
            mark_for(token + 1);
        else if (is(token, "__sim_asm"))
            token->instead = "__asm__";
    }
    const char *written = text;
    for (const Token *token = tokens + 1; token->start; token++) {
        fwrite(written, 1, token->start - written, out);
        write_token(token, out);
        written = token->start + token->length;
    }
    fputs(written, out);
    free(tokens);
    return true;
}
