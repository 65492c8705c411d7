// How a case states what it expects.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "hoist/conformance.hpp"
#include "hoist/plugin.h"

namespace hoist::conformance {

inline constexpr std::uint64_t kibibyte = 1024;
inline constexpr std::uint64_t mebibyte = 1024 * kibibyte;
inline constexpr std::uint64_t gibibyte = 1024 * mebibyte;
/// More than any machine can address.
inline constexpr std::uint64_t absurd_bytes = std::uint64_t{1} << 60;

// Each ends the case, by throwing its Result.
[[noreturn]] void fail(std::string_view rule, std::string_view reason);
[[noreturn]] void skip(std::string_view reason);

inline void require(bool holds, std::string_view rule, std::string_view otherwise) {
  if (!holds) fail(rule, otherwise);
}

/// What a hook returned. `what` names the call in a failure.
struct [[nodiscard]] Reply {
  Reply(hoist_status returned, const hoist_message& message);

  void ok(std::string_view rule, std::string_view what) const { is(HOIST_OK, rule, what); }
  /// Any status but HOIST_OK must come with a message.
  void is(hoist_status expected, std::string_view rule, std::string_view what) const;
  /// As `ok`, but HOIST_UNSUPPORTED skips the case.
  void ok_or_skip(std::string_view rule, std::string_view what) const;

  hoist_status status;
  std::string text;  ///< empty if none was written, or it lacks its NUL
};

/// Calls a hook, adding the storage for its message.
template <class Hook, class... Arguments>
Reply ask(Hook hook, Arguments... arguments) {
  hoist_message message;
  std::fill_n(message.text, sizeof message.text, '?');
  const hoist_status status = hook(arguments..., &message);
  return {status, message};
}

using Bytes = std::span<std::uint8_t>;

/// Bytes that depend on the seed and on their position.
void fill(Bytes bytes, std::uint64_t seed);
void require_equal(std::span<const std::uint8_t> got, std::span<const std::uint8_t> expected,
                   std::string_view rule, std::string_view what);

/// Runs body(0) to body(count - 1) at once, and ends the case if one of them does.
void in_parallel(unsigned count, const std::function<void(unsigned)>& body);

// The cases of each file.
std::span<const Case> instance_cases();
std::span<const Case> memory_cases();
std::span<const Case> stream_cases();
std::span<const Case> copy_cases();
std::span<const Case> group_cases();
std::span<const Case> kernel_cases();
std::span<const Case> convert_cases();
std::span<const Case> strided_cases();
std::span<const Case> weight_cases();

/// A case that is named after its function.
#define HOIST_CASE(function) \
  Case { #function, function }

}  // namespace hoist::conformance
