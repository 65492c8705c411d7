#include "config/settings.hpp"

#include <algorithm>
#include <charconv>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace hoist::config {
namespace {

/// Tools print a UUID in either case, with or without hyphens and a "GPU-" in front.
std::optional<std::string> normal_uuid(std::string_view text) {
  std::string digits = lower_case(text);
  if (digits.starts_with("gpu-")) digits.erase(0, 4);
  std::erase(digits, '-');
  if (digits.size() != 32 || digits.find_first_not_of("0123456789abcdef") != std::string::npos) {
    return std::nullopt;
  }
  for (const std::size_t at : {8, 13, 18, 23}) digits.insert(at, 1, '-');
  return digits;
}

std::optional<std::string> normal_index(std::string_view text) {
  unsigned index = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), index);
  if (error != std::errc{} || end != text.end()) return std::nullopt;
  return std::to_string(index);
}

}  // namespace

DeviceSettings Settings::device(std::string_view backend, unsigned index,
                                std::string_view uuid) const {
  DeviceSettings result;
  for (const std::string& name : {std::string(backend), fmt::format("{}:{}", backend, index),
                                  fmt::format("{}:{}", backend, normal_uuid(uuid).value_or(""))}) {
    const auto found = devices.find(name);
    if (found == devices.end()) continue;
    const auto inherit = [&](auto... fields) {
      ((result.*fields = found->second.*fields ? found->second.*fields : result.*fields), ...);
    };
    using D = DeviceSettings;
    inherit(&D::enabled, &D::memory, &D::reserve, &D::pool_size, &D::unified_memory, &D::streams,
            &D::mode, &D::timeout);
  }
  return result;
}

std::string parse_backend_name(std::string_view text, const PluginSettings& plugins) {
  const std::string name = lower_case(trim(text));
  if (!is_word(name)) {
    fail(ErrorCode::invalid_argument, "{} is not a backend's name, such as cpu", quote(text));
  }
  const auto alias = plugins.aliases.find(name);
  return alias == plugins.aliases.end() ? name : alias->second;
}

DeviceName parse_device_name(std::string_view text, const PluginSettings& plugins) {
  const auto parts = split(text, ":");
  std::optional<std::string> selector;
  if (parts.size() == 1) selector = "";
  if (parts.size() == 2) selector = normal_uuid(trim(parts[1]));
  if (parts.size() == 2 && !selector) selector = normal_index(trim(parts[1]));
  if (!selector || !is_word(trim(parts[0]))) {
    fail(ErrorCode::invalid_argument,
         "{} is not a device's name; write BACKEND, BACKEND:INDEX or BACKEND:UUID, as in cpu:0",
         quote(text));
  }
  return {parse_backend_name(parts[0], plugins), *selector};
}

}  // namespace hoist::config
