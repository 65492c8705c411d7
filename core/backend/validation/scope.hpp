// How the core tells the validation layer what no hook shows. Without that layer, each of these is
// one test for null.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "backend/stream.hpp"
#include "backend/validation/span.hpp"
#include "hoist/operation.hpp"

namespace hoist::trace {
struct Subject;
}

namespace hoist::backend::validation {

/// Says, for a scope, what this thread's calls are for.
class Scope {
 public:
  /// `describe` returns the label, and is called only if there is a validator.
  Scope(Validator* validator, const auto& describe) : validator_(validator) {
    if (validator_ == nullptr) return;
    label_ = describe();
    outer_ = std::exchange(innermost, this);
    if (label_.empty() && outer_ != nullptr) label_ = outer_->label_;
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() {
    if (validator_ != nullptr) innermost = outer_;
  }

  /// Empty outside any scope.
  static std::string_view label() noexcept {
    return innermost != nullptr ? innermost->label_ : std::string_view();
  }

  /// Throws if queued work may still be using what this thread is about to write, or writing what
  /// it is about to read. `rows` count from the pointer.
  static void host_writes(const std::byte* first, Span rows) {
    if (innermost != nullptr) innermost->check(first, rows, true);
  }
  static void host_reads(const std::byte* first, Span rows) {
    if (innermost != nullptr) innermost->check(first, rows, false);
  }

 private:
  void check(const std::byte* first, Span rows, bool writes) const;

  static inline thread_local const Scope* innermost = nullptr;
  Validator* validator_;
  const Scope* outer_ = nullptr;
  std::string label_;
};

/// `"h.3" of gpt2`, or nothing.
std::string label_of(const trace::Subject& subject);

/// Notes that the application's work on a validated stream uses these buffers up to this point, and
/// throws if that is a fault. Regions that are not on the stream's device are left out.
void declare(Stream& stream, std::string_view what, std::span<const Region> reads,
             std::span<const Region> writes = {});

}  // namespace hoist::backend::validation
