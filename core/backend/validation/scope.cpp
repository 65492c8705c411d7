#include "backend/validation/scope.hpp"

#include <fmt/core.h>

#include <deque>
#include <vector>

#include "backend/memory.hpp"
#include "backend/validation/validator.hpp"
#include "base/access.hpp"
#include "base/text.hpp"
#include "base/trace/event.hpp"
#include "hoist/plugin/error.hpp"

namespace hoist::backend::validation {

void Scope::check(const std::byte* first, Span rows, bool writes) const {
  rows.first += reinterpret_cast<std::uintptr_t>(first);
  validator_->admit_on_host("a transfer's step", {the_host, rows, writes});
}

std::string label_of(const trace::Subject& subject) {
  if (subject.name.empty()) return subject.model;
  if (subject.model.empty()) return quote(subject.name);
  return fmt::format("{} of {}", quote(subject.name), subject.model);
}

void declare(Stream& stream, std::string_view what, std::span<const Region> reads,
             std::span<const Region> writes) {
  std::deque<hoist_place> places;
  std::vector<Operand> operands;
  const auto add = [&](const Buffer& buffer, bool is_written) {
    const Memory* memory = Access::memory(buffer).get();
    if (memory == nullptr || &memory->device() != &stream.device()) return;
    places.push_back(memory->at(Access::offset(buffer)));
    operands.push_back({&places.back(), {.bytes = buffer.bytes()}, is_written});
  };
  for (const Region& region : reads) add(region.buffer, false);
  for (const Region& region : writes) add(region.buffer, true);
  if (operands.empty()) return;

  stream.queue("use a buffer", [&](hoist_device*, hoist_stream* handle, hoist_message* message) {
    return plugin::guard(message,
                         [&] { stream.device().validator()->admit(what, handle, operands); });
  });
}

}  // namespace hoist::backend::validation
