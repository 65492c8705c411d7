// The rules that hold for every function of hoist.h: errors, null arguments and sized structs.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/fail.hpp"
#include "hoist/hoist.h"
#include "hoist/units.hpp"

namespace hoist::c_api {

/// What becomes HOISTRT_TIMED_OUT, which in C++ is a result and not an error.
class TimedOut : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Cuts between characters if the text does not fit.
void write_message(hoistrt_message& message, std::string_view text) noexcept;
/// Turns the exception that is being handled into a status and a message.
hoistrt_status report_exception(hoistrt_message& message) noexcept;
ErrorCode code_of(hoistrt_status status) noexcept;

/// The body of a function.
template <class Body>
hoistrt_status guard(hoistrt_message* message, const Body& body) noexcept {
  if (message == nullptr) return HOISTRT_INVALID_ARGUMENT;
  try {
    body();
    return HOISTRT_OK;
  } catch (...) {
    return report_exception(*message);
  }
}

[[noreturn]] void refuse_null(std::string_view name);

template <class T>
T& need(T* pointer, std::string_view name) {
  if (pointer == nullptr) refuse_null(name);
  return *pointer;
}

inline std::string_view need_text(const char* text, std::string_view name) {
  return &need(text, name);
}

template <class T>
std::span<T> need_array(T* first, std::uint64_t count, std::string_view name) {
  return count == 0 ? std::span<T>() : std::span(&need(first, name), count);
}

/// The body of a function that makes a handle of what `body` returns.
template <class Handle, class Body>
hoistrt_status make(Handle** handle, hoistrt_message* message, const Body& body) noexcept {
  if (handle != nullptr) *handle = nullptr;
  return guard(message, [&] {
    Handle*& made = need(handle, "the place for the new handle");
    made = new Handle(body());  // NOLINT(bugprone-unhandled-exception-at-new): `guard` does
  });
}

/// The size of a struct in version 1.0. One that grows is given its old size here.
template <class Sized>
inline constexpr std::size_t first_size = sizeof(Sized);

void require_size(std::uint32_t size, std::size_t least, std::string_view name);
void require_stride(const std::byte* element, std::uint32_t stride, std::size_t alignment,
                    std::string_view name);
void refuse_unknown_fields(std::span<const std::byte> given, std::size_t known,
                           std::string_view name);
void refuse_unknown_flags(std::uint64_t flags, std::uint64_t known);

/// The host's struct at the size that this library knows.
template <class Sized>
Sized read_sized(const Sized* given, std::string_view name) {
  const std::size_t size = need(given, name).struct_size;
  require_size(given->struct_size, first_size<Sized>, name);
  refuse_unknown_fields({reinterpret_cast<const std::byte*>(given), size}, sizeof(Sized), name);
  Sized known{};
  std::memcpy(&known, given, std::min(size, sizeof known));
  return known;
}

/// The same for options, which are the defaults if there are none.
template <class Sized>
Sized read_options(const Sized* given) {
  return given != nullptr ? read_sized(given, "options") : Sized{};
}

/// The same for an array, whose elements lie the first one's struct_size apart.
template <class Sized>
std::vector<Sized> read_sized_array(const Sized* first, std::uint64_t count,
                                    std::string_view name) {
  if (count == 0) return {};
  std::vector<Sized> known{read_sized(first, name)};
  const std::uint32_t stride = first->struct_size;
  for (std::uint64_t i = 1; i < count; ++i) {
    const std::byte* element = reinterpret_cast<const std::byte*>(first) + i * stride;
    require_stride(element, stride, alignof(Sized), name);
    known.push_back(read_sized(reinterpret_cast<const Sized*>(element), name));
  }
  return known;
}

/// The body of a function that fills the host's struct with what `body` returns.
template <class Sized, class Body>
hoistrt_status fill(Sized* into, hoistrt_message* message, const Body& body) noexcept {
  return guard(message, [&] {
    constexpr std::string_view name = "the struct for the result";
    require_size(need(into, name).struct_size, first_size<Sized>, name);
    Sized known = body();
    known.struct_size = into->struct_size;
    std::memcpy(into, &known, std::min<std::size_t>(into->struct_size, sizeof known));
  });
}

template <class List>
const auto& element_at(const List& list, std::uint32_t index, std::string_view kind) {
  if (index >= list.size()) {
    fail(ErrorCode::not_found, "there is no {} at index {}; there are {}", kind, index,
         list.size());
  }
  return list[index];
}

constexpr std::uint32_t flag_if(bool is_set, std::uint32_t flag) { return is_set ? flag : 0; }

std::uint8_t priority_of(std::int32_t offset);
/// Empty for HOISTRT_FOREVER.
std::optional<Seconds> timeout_of(std::uint64_t nanoseconds);

}  // namespace hoist::c_api
