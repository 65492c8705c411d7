#include "patches.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <optional>
#include <string_view>
#include <system_error>

#include "checksum.hpp"
#include "console.hpp"
#include "hoist/error.hpp"

namespace hoist::cli {
namespace {

bool is_present(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

std::optional<float> parse_strength(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  float strength = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), strength);
  const bool is_number = error == std::errc{} && end == text.data() + text.size();
  return is_number && std::isfinite(strength) ? std::optional(strength) : std::nullopt;
}

Patch open_patch(const std::string& word) {
  const std::size_t colon = word.rfind(':');
  if (colon == word.npos || is_present(word)) return {Adapter::open(word)};
  const std::string path = word.substr(0, colon);
  const std::string ending = word.substr(colon + 1);
  if (const auto strength = parse_strength(ending)) return {Adapter::open(path), *strength};
  if (!is_present(path)) return {Adapter::open(word)};
  throw Error(ErrorCode::invalid_argument,
              fmt::format("--patch: \"{}\" is not a strength, such as 0.8", ending));
}

}  // namespace

std::vector<Patch> open_patches(const std::vector<std::string>& words) {
  std::vector<Patch> patches;
  patches.reserve(words.size());
  for (const std::string& word : words) patches.push_back(open_patch(word));
  return patches;
}

// An adapter for another model has hundreds.
void warn_of_unmatched(std::span<const std::string> keys) {
  constexpr std::size_t most_named = 20;
  for (const std::string& key : keys.first(std::min(keys.size(), most_named))) {
    write_warning(fmt::format("adapter key \"{}\" matches no weight, and is not applied", key));
  }
  if (keys.size() > most_named) {
    write_warning(fmt::format("{} adapter keys in all match no weight", keys.size()));
  }
}

std::map<std::string, std::uint32_t, std::less<>> checksums_on_host(
    const Job& job, const std::vector<Patch>& patches) {
  std::map<std::string, std::uint32_t, std::less<>> checksums;
  if (patches.empty()) return checksums;
  const Device host = job.runtime.device("cpu");
  const Stream stream = host.stream();
  ModelOptions options = job.options;
  options.patches = patches;
  const Model model = job.runtime.load(job.checkpoint, host, options);
  Checksummer checksummer;
  for (const std::string& group : model.groups()) {
    const Lease lease = model.lease(group, stream);
    for (const Weight& weight : lease.weights()) {
      if (!weight.is_patched) continue;
      checksums.emplace(weight.name, checksummer.of_buffer(job.runtime, weight.buffer, stream));
    }
  }
  return checksums;
}

}  // namespace hoist::cli
