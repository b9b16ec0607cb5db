#include "sim/host/image.h"

#include "sim/api/device.h"
#include "sim/host/elf.h"
#include "sim/host/recipe.h"

/* The records of a cubin's .nv.info sections, by the names that cuobjdump prints. */
enum {
    EIFMT_SVAL = 4,
    EIATTR_MAX_THREADS = 0x05,
    EIATTR_FRAME_SIZE = 0x11,
    EIATTR_KPARAM_INFO = 0x17,
    EIATTR_REGCOUNT = 0x2F,
    EIATTR_KPARAM_INFO_V2 = 0x45,
    STO_CUDA_ENTRY = 0x10,
};

typedef struct {
    int attribute;
    uint32_t words[3];
} Info;

static ImageKernel *add_kernel(Image *image, const char *name, size_t length, unsigned parameters)
{
    size_t size = sizeof(ImageKernel) + parameters * sizeof(Parameter);
    ImageKernel *kernel = calloc(1, size + length + 1);
    if (!kernel || !list_append(&image->kernels, kernel)) {
        free(kernel);
        return NULL;
    }
    kernel->name = memcpy((char *)kernel + size, name, length);
    kernel->parameter_count = parameters;
    return kernel;
}

static CUresult add_variable(Image *image, const char *name, size_t length)
{
    char *copy = strndup(name, length);
    if (copy && list_append(&image->variables, copy))
        return CUDA_SUCCESS;
    free(copy);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

/* Reads the record at *position and steps over it. False at the end of the section. */
static bool next_info(const Elf *elf, Elf64_Shdr section, size_t *position, Info *info)
{
    if (section.sh_type != SHT_LOPROC || *position + 4 > section.sh_size)
        return false;
    const unsigned char *record = (const unsigned char *)elf->bytes + section.sh_offset + *position;
    size_t size = record[0] == EIFMT_SVAL ? record[2] | record[3] << 8 : 0;
    *position += 4 + size;
    if (*position > section.sh_size)
        return false;
    *info = (Info){.attribute = record[1]};
    memcpy(info->words, record + 4, size < sizeof info->words ? size : sizeof info->words);
    return true;
}

static bool describes_parameter(Info info)
{
    return info.attribute == EIATTR_KPARAM_INFO || info.attribute == EIATTR_KPARAM_INFO_V2;
}

static CUresult read_cubin_kernel(Image *image, const Elf *elf, size_t symbol_index)
{
    const char *name = elf_symbol_name(elf, elf_symbol(elf, symbol_index));
    Elf64_Shdr own = elf_section_named(elf, ".nv.info.", name);
    Info info;
    unsigned count = 0;
    for (size_t at = 0; next_info(elf, own, &at, &info);)
        count += describes_parameter(info);
    ImageKernel *kernel = add_kernel(image, name, strlen(name), count);
    if (!kernel)
        return CUDA_ERROR_OUT_OF_MEMORY;

    for (size_t at = 0; next_info(elf, own, &at, &info);) {
        unsigned ordinal = info.words[1] & 0xFFFF;
        unsigned size =
            info.attribute == EIATTR_KPARAM_INFO ? info.words[2] >> 18 : info.words[2] & 0xFFFF;
        if (describes_parameter(info) && ordinal < count)
            kernel->parameters[ordinal] = (Parameter){info.words[1] >> 16, size};
        if (info.attribute == EIATTR_MAX_THREADS)
            kernel->max_threads = (int)(info.words[0] * info.words[1] * info.words[2]);
    }
    Elf64_Shdr common = elf_section_named(elf, ".nv.info", "");
    for (size_t at = 0; next_info(elf, common, &at, &info);) {
        if (info.attribute == EIATTR_REGCOUNT && info.words[0] == symbol_index)
            kernel->registers = (int)info.words[1];
        if (info.attribute == EIATTR_FRAME_SIZE && info.words[0] == symbol_index)
            kernel->local_bytes = (int)info.words[1];
    }
    kernel->shared_bytes = (int)elf_section_named(elf, ".nv.shared.", name).sh_size;
    if (elf_section_named(elf, ".nv.shared.reserved.0", "").sh_name &&
        kernel->shared_bytes >= RESERVED_SHARED_BYTES)
        kernel->shared_bytes -= RESERVED_SHARED_BYTES;
    return CUDA_SUCCESS;
}

static CUresult check_architecture(const Elf *elf)
{
    bool new_layout = elf->header.e_ident[EI_ABIVERSION] >= 8;
    unsigned architecture = (elf->header.e_flags >> (new_layout ? 8 : 0)) & 0xFF;
    if (architecture == DEVICE_ARCHITECTURE)
        return CUDA_SUCCESS;
    return fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "the cubin is for sm_%u, and the simulator is sm_%d",
                architecture, DEVICE_ARCHITECTURE);
}

static CUresult read_cubin(Image *image, const char *bytes)
{
    /* No length comes with an image. A foreign one ends with its tables of sections and segments.
     */
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    uint32_t size = header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr);
    bool marked = memcmp(bytes + CUBIN_MARK_OFFSET, CUBIN_MARK, CUBIN_MARK_SIZE) == 0;
    if (marked)
        memcpy(&size, bytes + CUBIN_MARK_OFFSET + CUBIN_MARK_SIZE, sizeof size);
    Elf elf;
    if (header.e_machine != EM_CUDA || !elf_open(&elf, bytes, size))
        return CUDA_ERROR_INVALID_IMAGE;
    TRY(check_architecture(&elf));
    if (marked) {
        size_t length = recipe_size(bytes + size);
        if (!(image->recipe = malloc(length)))
            return CUDA_ERROR_OUT_OF_MEMORY;
        memcpy(image->recipe, bytes + size, length);
    }

    image->constant_bytes = (int)elf_section_named(&elf, ".nv.constant3", "").sh_size;
    for (size_t i = 0; i < elf.symbol_count; i++) {
        Elf64_Sym symbol = elf_symbol(&elf, i);
        const char *name = elf_symbol_name(&elf, symbol);
        const char *section = elf_section_name(&elf, symbol.st_shndx);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && (symbol.st_other & STO_CUDA_ENTRY))
            TRY(read_cubin_kernel(image, &elf, i));
        else if (symbol.st_size &&
                 (starts_with(section, ".nv.global") || strcmp(section, ".nv.constant3") == 0))
            TRY(add_variable(image, name, strlen(name)));
    }
    return CUDA_SUCCESS;
}

/* The number after `key` in the text from `start` to `end`, or `otherwise`. */
static unsigned number_after(const char *start, const char *end, const char *key,
                             unsigned otherwise)
{
    const char *found = memmem(start, end - start, key, strlen(key));
    return found ? (unsigned)strtoul(found + strlen(key), NULL, 10) : otherwise;
}

/* Reads such as ".param .u64 .ptr .align 1 k_param_0" or ".param .align 16 .b8 k_param_1[32]". */
static Parameter read_ptx_parameter(const char *start, const char *end, unsigned offset)
{
    unsigned bits = 8;
    for (const char *at = start; at + 2 < end; at++) {
        if (at[0] == '.' && strchr("bfsu", at[1]) && at[2] >= '1' && at[2] <= '9')
            bits = (unsigned)strtoul(at + 2, NULL, 10);
    }
    unsigned count = number_after(start, end, "[", 0);
    unsigned alignment = count ? number_after(start, end, ".align", 1) : bits / 8;
    return (Parameter){round_up(offset, alignment ? alignment : 1), bits / 8 * (count ? count : 1)};
}

static CUresult read_ptx_kernel(Image *image, const char *name)
{
    size_t length = strcspn(name, "( \n");
    const char *close = strchrnul(name, ')');
    unsigned count = 0;
    for (const char *at = name; (at = memmem(at, close - at, ".param", strlen(".param"))); at++)
        count++;
    ImageKernel *kernel = add_kernel(image, name, length, count);
    if (!kernel)
        return CUDA_ERROR_OUT_OF_MEMORY;
    const char *start = name + length;
    for (unsigned i = 0, offset = 0; i < count && start < close; i++) {
        const char *end = start + strcspn(start, ",)");
        kernel->parameters[i] = read_ptx_parameter(start, end, offset);
        offset = kernel->parameters[i].offset + kernel->parameters[i].size;
        start = end + 1;
    }
    kernel->max_threads = (int)number_after(close, strchrnul(close, '{'), ".maxntid", 0);
    return CUDA_SUCCESS;
}

static CUresult read_ptx_variable(Image *image, const char *line)
{
    const char *end = line + strcspn(line, "[=;\n");
    while (end > line && end[-1] == ' ')
        end--;
    const char *name = end;
    while (name > line && name[-1] != ' ')
        name--;
    return add_variable(image, name, end - name);
}

static CUresult read_ptx_recipe(Image *image, const char *digits)
{
    size_t length = strspn(digits, "0123456789abcdef") / 2;
    if (!(image->recipe = calloc(length + 2, 1)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; i < length; i++)
        image->recipe[i] = (char)strtoul((char[]){digits[2 * i], digits[2 * i + 1], 0}, NULL, 16);
    return CUDA_SUCCESS;
}

static CUresult read_ptx(Image *image, const char *text)
{
    if (!strstr(text, ".version"))
        return CUDA_ERROR_INVALID_IMAGE;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (starts_with(line, ".visible ") || starts_with(line, ".weak "))
            line = strchr(line, ' ') + 1;
        if (starts_with(line, ".entry "))
            TRY(read_ptx_kernel(image, line + strlen(".entry ")));
        else if (starts_with(line, ".global ") || starts_with(line, ".const "))
            TRY(read_ptx_variable(image, line));
    }
    const char *mark = strstr(text, PTX_MARK);
    return mark ? read_ptx_recipe(image, mark + strlen(PTX_MARK)) : CUDA_SUCCESS;
}

CUresult image_read(Image *image, const void *bytes)
{
    if (starts_with(bytes, "\x50\xED\x55\xBA"))
        return refuse("fatbin images");
    return starts_with(bytes, ELFMAG) ? read_cubin(image, bytes) : read_ptx(image, bytes);
}

void image_free(Image *image)
{
    list_free_items(&image->kernels);
    list_free_items(&image->variables);
    free(image->recipe);
}
