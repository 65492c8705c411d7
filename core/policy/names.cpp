#include "policy/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "hoist/policy.hpp"

namespace hoist {
namespace {

template <std::size_t Count>
using Names = std::array<std::string_view, Count>;

constexpr Names<3> role_names{"main", "text_encoder", "decoder"};
constexpr Names<6> mode_names{"high", "normal", "low", "none", "shared", "disabled"};
constexpr Names<2> side_names{"host", "device"};
constexpr Names<3> precision_names{"fp32", "autocast", "native_fp16"};
constexpr Names<3> system_names{"linux", "windows", "macos"};

}  // namespace

std::string policy::normal_name(std::string_view text) {
  std::string name = lower_case(trim(text));
  std::ranges::replace(name, '-', '_');
  return name;
}

std::size_t policy::position_among(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, normal_name(text));
  if (found == names.end()) {
    fail(ErrorCode::invalid_argument, "{} is not one of {}", quote(text), fmt::join(names, ", "));
  }
  return found - names.begin();
}

std::string_view policy::parse_system(std::string_view text) {
  return system_names[position_among(text, system_names)];
}

std::string_view name_of(Role role) noexcept { return role_names[static_cast<std::size_t>(role)]; }
std::string_view name_of(Mode mode) noexcept { return mode_names[static_cast<std::size_t>(mode)]; }
std::string_view name_of(Side side) noexcept { return side_names[static_cast<std::size_t>(side)]; }

std::string_view name_of(Precision precision) noexcept {
  return precision_names[static_cast<std::size_t>(precision)];
}

Role parse_role(std::string_view name) {
  return static_cast<Role>(policy::position_among(name, role_names));
}

Mode parse_mode(std::string_view name) {
  return static_cast<Mode>(policy::position_among(name, mode_names));
}

Precision parse_precision(std::string_view name) {
  return static_cast<Precision>(policy::position_among(name, precision_names));
}

}  // namespace hoist
