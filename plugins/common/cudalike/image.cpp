#include "common/cudalike/image.hpp"

#include <elf.h>

#include <string>

#include "hoist/plugin/error.hpp"

namespace hoist::cudalike {

void require_range(std::string_view image, std::uint64_t offset, std::uint64_t bytes) {
  if (offset <= image.size() && bytes <= image.size() - offset) return;
  throw plugin::Error(HOIST_INVALID_ARGUMENT, "the image is cut short: it has " +
                                                  std::to_string(image.size()) +
                                                  " bytes, but refers to " + std::to_string(bytes) +
                                                  " at offset " + std::to_string(offset));
}

void require_elf(std::string_view image, std::uint16_t machine, std::string_view kind) {
  const auto header = image.starts_with(ELFMAG) ? read_at<Elf64_Ehdr>(image, 0) : Elf64_Ehdr{};
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != machine) {
    throw plugin::Error(HOIST_INVALID_ARGUMENT, "the image is not " + std::string(kind));
  }
  for (std::uint64_t index = 0; index < header.e_phnum; ++index) {
    const auto segment = read_at<Elf64_Phdr>(image, header.e_phoff + index * header.e_phentsize);
    require_range(image, segment.p_offset, segment.p_filesz);
  }
  for (std::uint64_t index = 0; index < header.e_shnum; ++index) {
    const auto section = read_at<Elf64_Shdr>(image, header.e_shoff + index * header.e_shentsize);
    // Sections of the vendors' own types, such as shared memory, may have a size but no bytes.
    if (section.sh_type != SHT_NOBITS && section.sh_type < SHT_LOOS) {
      require_range(image, section.sh_offset, section.sh_size);
    }
  }
}

}  // namespace hoist::cudalike
