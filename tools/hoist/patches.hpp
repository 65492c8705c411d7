// The --patch flag of `hoist run`.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "hoist/patch.hpp"
#include "job.hpp"

namespace hoist::cli {

/// From words of the form FILE[:STRENGTH]. A word that names a file is not split.
std::vector<Patch> open_patches(const std::vector<std::string>& words);

void warn_of_unmatched(std::span<const std::string> keys);

/// The CRC-32 of each weight that the patches change, when the cpu backend applies them.
std::map<std::string, std::uint32_t, std::less<>> checksums_on_host(
    const Job& job, const std::vector<Patch>& patches);

}  // namespace hoist::cli
