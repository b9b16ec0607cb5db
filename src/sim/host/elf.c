#include "sim/host/elf.h"

static bool holds(const Elf *elf, size_t offset, size_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

bool elf_open(Elf *elf, const void *bytes, size_t size)
{
    *elf = (Elf){.bytes = bytes, .size = size};
    if (size < sizeof elf->header)
        return false;
    memcpy(&elf->header, bytes, sizeof elf->header);
    if (elf->header.e_ident[EI_CLASS] != ELFCLASS64 ||
        !holds(elf, elf->header.e_shoff, elf->header.e_shnum * sizeof(Elf64_Shdr)))
        return false;
    for (size_t i = 0; i < elf->header.e_shnum; i++) {
        Elf64_Shdr section = elf_section(elf, i);
        bool is_read = section.sh_type == SHT_SYMTAB || section.sh_type == SHT_STRTAB ||
                       section.sh_type == SHT_LOPROC;
        if (is_read && !holds(elf, section.sh_offset, section.sh_size))
            return false;
        if (section.sh_type == SHT_SYMTAB)
            elf->symbols = section;
    }
    elf->symbol_count = elf->symbols.sh_size / sizeof(Elf64_Sym);
    return elf->symbol_count > 0;
}

Elf64_Shdr elf_section(const Elf *elf, size_t index)
{
    Elf64_Shdr section = {0};
    if (index < elf->header.e_shnum)
        memcpy(&section, elf->bytes + elf->header.e_shoff + index * sizeof section, sizeof section);
    return section;
}

static const char *string_at(const Elf *elf, size_t table_index, size_t offset)
{
    Elf64_Shdr table = elf_section(elf, table_index);
    if (table.sh_type != SHT_STRTAB || offset >= table.sh_size)
        return "";
    const char *text = elf->bytes + table.sh_offset + offset;
    return memchr(text, '\0', table.sh_size - offset) ? text : "";
}

const char *elf_section_name(const Elf *elf, size_t index)
{
    return string_at(elf, elf->header.e_shstrndx, elf_section(elf, index).sh_name);
}

Elf64_Shdr elf_section_named(const Elf *elf, const char *prefix, const char *suffix)
{
    for (size_t i = 0; i < elf->header.e_shnum; i++) {
        const char *name = elf_section_name(elf, i);
        if (starts_with(name, prefix) && strcmp(name + strlen(prefix), suffix) == 0)
            return elf_section(elf, i);
    }
    return (Elf64_Shdr){0};
}

Elf64_Sym elf_symbol(const Elf *elf, size_t index)
{
    Elf64_Sym symbol = {0};
    if (index < elf->symbol_count)
        memcpy(&symbol, elf->bytes + elf->symbols.sh_offset + index * sizeof symbol, sizeof symbol);
    return symbol;
}

const char *elf_symbol_name(const Elf *elf, Elf64_Sym symbol)
{
    return string_at(elf, elf->symbols.sh_link, symbol.st_name);
}
