// What the vendors' backends share in opening a driver and in reporting its failures.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "hoist/plugin/error.hpp"
#include "hoist/plugin/library.hpp"

namespace hoist::common {

/// One of `files`. Throws HOIST_UNAVAILABLE, saying that there is no `product`, and why.
inline plugin::Library open_library(const std::string& product,
                                    const std::vector<std::string>& files) {
  try {
    return plugin::Library(files);
  } catch (const plugin::Error& failure) {
    throw plugin::Error(HOIST_UNAVAILABLE, "no " + product + ": " + failure.what());
  }
}

/// A failure of a driver that has no function to name its codes.
template <class Code>
struct Meaning {
  Code code;
  const char* name;
  hoist_status status;
};

/// `unknown` names a code that is not among the meanings.
template <class Code, std::size_t Count>
plugin::Error error_from(const std::array<Meaning<Code>, Count>& meanings, Code code,
                         const std::string& unknown, const char* call, const std::string& detail) {
  const auto* found = std::ranges::find(meanings, code, &Meaning<Code>::code);
  const bool known = found != meanings.end();
  return {known ? found->status : HOIST_FAILED, std::string(call) + ": " +
                                                    (known ? found->name : unknown) +
                                                    (detail.empty() ? "" : ": " + detail)};
}

}  // namespace hoist::common
