// What the operating system says about this machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hoist::cpu {

std::string processor_name();
std::string architecture();
/// RAM that can be had without swapping.
std::optional<std::uint64_t> available_memory();

}  // namespace hoist::cpu
