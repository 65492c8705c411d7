// What the double of hiprtc makes and the double of the runtime loads: an ELF header, and then a
// line for the target and one for each kernel, ended by NUL.
#pragma once

#include <elf.h>

#include <cstring>
#include <string>

namespace hoist::drivers::hip {

inline std::string make_code_object(const std::string& lines) {
  Elf64_Ehdr header{};
  std::memcpy(header.e_ident, ELFMAG, SELFMAG);
  header.e_ident[EI_CLASS] = ELFCLASS64;
  header.e_machine = EM_AMDGPU;
  return std::string(reinterpret_cast<const char*>(&header), sizeof header) + lines + '\0';
}

/// Null if the image is not one.
inline const char* code_object_lines(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  return std::strncmp(bytes, ELFMAG, SELFMAG) == 0 ? bytes + sizeof(Elf64_Ehdr) : nullptr;
}

}  // namespace hoist::drivers::hip
