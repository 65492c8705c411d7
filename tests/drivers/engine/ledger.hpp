// A double's records: calls, injected faults, live objects and broken contracts.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hoist::drivers {

/// Begins every function of a double. Returns the code that a test wants it to fail with, or 0.
[[nodiscard]] int enter(std::string_view call);

/// Records that the caller of `call` broke a contract.
void violation(std::string_view call, std::string_view what);

/// An object is a leak from `adopt` until `retire`.
void adopt(std::string_view kind, const void* object);
/// Each is false, after recording a violation, unless `object` is a live one of that kind.
bool retire(std::string_view call, std::string_view kind, const void* object);
[[nodiscard]] bool alive(std::string_view call, std::string_view kind, const void* object);

// For control.h.
void fail_call(const std::string& call, std::uint64_t nth, int code);
void reset_calls();
std::string take_violations();
std::string live_objects();
std::uint64_t count(std::string_view call_or_kind);

}  // namespace hoist::drivers
