// What the layer keeps for a device, and the steps that its hooks share.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/groups.hpp"
#include "backend/validation/validator.hpp"
#include "hoist/plugin/error.hpp"

namespace hoist::backend::validation {

/// The plugin's own device, behind the layer's handle for it.
class Wrapped {
 public:
  Wrapped(const hoist_plugin& hooks, hoist_device* device, std::string id, Validator& checker)
      : table(hooks),
        inner(device),
        groups(hooks, device),
        validator(checker),
        id_(std::move(id)) {}
  Wrapped(const Wrapped&) = delete;
  Wrapped& operator=(const Wrapped&) = delete;
  ~Wrapped();

  static Wrapped& of(hoist_device* handle) noexcept { return *reinterpret_cast<Wrapped*>(handle); }

  [[nodiscard]] Call call(std::string_view hook) const noexcept { return {hook, id_}; }

  /// `allocate` is memory_allocate, or a hook like it.
  hoist_status add_block(std::string_view hook, decltype(hoist_plugin::memory_allocate) allocate,
                         std::uint64_t bytes, hoist_memory** memory, hoist_native* native,
                         hoist_message* message);
  hoist_stream* add_stream(hoist_stream* stream, std::uint32_t purpose);
  /// Memory that is in use is kept until the device closes, so that the fault does no harm.
  void free(Validator::State state, std::function<void()> release);

  /// Checks work, and has `issue` queue it on the plugin's own stream, which it is given. By then
  /// the operands' places are the plugin's own too.
  hoist_status queue(std::string_view hook, hoist_stream* stream, std::span<const Operand> operands,
                     hoist_message* message,
                     const std::function<hoist_status(hoist_stream*)>& issue);

  /// For a hook that takes a target, a source, and their size in bytes or rows.
  template <class Hook, class To, class From, class Size>
  hoist_status copy(std::string_view name, Hook hook, hoist_stream* stream, To to, From from,
                    Size size, hoist_message* message) {
    const hoist_rows rows = rows_of(size);
    const std::array operands{operand(to, {0, rows.bytes, rows.count, rows.to_pitch}, true),
                              operand(from, {0, rows.bytes, rows.count, rows.from_pitch}, false)};
    return queue(name, stream, operands, message,
                 [&](hoist_stream* own) { return hook(inner, own, to, from, size, message); });
  }

  const hoist_plugin& table;
  hoist_device* const inner;
  const Groups groups;
  Validator& validator;

 private:
  static hoist_rows rows_of(hoist_rows rows) noexcept { return rows; }
  static hoist_rows rows_of(std::uint64_t bytes) noexcept { return {1, bytes, bytes, bytes}; }
  static Operand operand(hoist_place& place, Span span, bool writes) noexcept {
    return {&place, span, writes};
  }
  static Operand operand(const void* host, Span span, bool writes) noexcept {
    span.first = reinterpret_cast<std::uintptr_t>(host);
    return {nullptr, span, writes};
  }

  std::string id_;
  std::array<std::atomic<unsigned>, 2> streams_made_{};
  std::mutex mutex_;  // guards withheld_
  std::vector<std::function<void()>> withheld_;
};

/// Like plugin::guard, for a body that returns the plugin's status.
hoist_status relay(hoist_message* message, const auto& body) noexcept {
  hoist_status status = HOIST_OK;
  const hoist_status own = plugin::guard(message, [&] { status = body(); });
  return own != HOIST_OK ? own : status;
}

/// The layer's table for a group that the plugin's device has, or null.
const void* find_group(hoist_device* device, std::uint32_t id);

}  // namespace hoist::backend::validation
