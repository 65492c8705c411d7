#include "ops/dispatcher.hpp"

#include <algorithm>
#include <utility>
#include <variant>

#include "base/fail.hpp"
#include "ops/operands.hpp"

namespace hoist::ops {
namespace {

/// The layouts of the quantized inputs, and then their parents, each once.
std::vector<std::string> lookup_order(const std::vector<Operand>& inputs) {
  std::vector<std::string> own;
  std::vector<std::string> parents;
  for (const Operand& input : inputs) {
    if (const auto* packed = std::get_if<QuantizedTensor>(&input)) {
      const LayoutInfo& info = packed->layout()->info();
      own.push_back(info.name);
      parents.insert(parents.end(), info.parents.begin(), info.parents.end());
    }
  }
  std::vector<std::string> order;
  for (const auto* names : {&own, &parents}) {
    for (const std::string& name : *names) {
      if (std::ranges::count(order, name) == 0) order.push_back(name);
    }
  }
  return order;
}

[[noreturn]] void refuse_call(std::string_view operation, const Call& call) {
  std::string inputs;
  for (const Operand& input : call.inputs) inputs += (inputs.empty() ? "" : "; ") + describe(input);
  const DeviceInfo& device = call.device.info();
  fail(ErrorCode::unsupported,
       R"({0}: no handler takes "{1}" of ({2}); add one for {{"{1}", "{3}", "{4}"}})", device.id,
       operation, inputs, plain_layout, device.backend);
}

}  // namespace

void Dispatcher::add(HandlerKey key, Handler handler) {
  if (key.operation.empty() || key.layout.empty() || key.backend.empty() || !handler) {
    fail(ErrorCode::invalid_argument,
         "a handler needs an operation, a layout, a backend and a function");
  }
  if (key.backend.find(':') != std::string::npos) {
    fail(ErrorCode::invalid_argument, "\"{}\" names a device, not a backend", key.backend);
  }
  Entry entry{std::move(key), std::make_shared<const Handler>(std::move(handler))};
  const std::lock_guard lock(mutex_);
  entries_.insert(entries_.begin(), std::move(entry));
}

void Dispatcher::dispatch(std::string_view operation, Call call, const Decoder& decode) {
  const std::string& backend = call.device.info().backend;
  const std::vector<Entry> entries = find(operation, backend);
  const auto is_taken_as = [&](const std::string& layout) {
    return std::ranges::any_of(entries, [&](const Entry& entry) {
      return entry.key.layout == layout && (*entry.handler)(call);
    });
  };
  if (std::ranges::any_of(lookup_order(call.inputs), is_taken_as)) return;

  const auto is_plain = [](const Entry& entry) { return entry.key.layout == plain_layout; };
  if (std::ranges::none_of(entries, is_plain)) refuse_call(operation, call);
  for (Operand& input : call.inputs) {
    if (const auto* packed = std::get_if<QuantizedTensor>(&input)) {
      Tensor decoded = decode(*packed);
      count({std::string(operation), packed->form().layout, backend}, decoded.bytes());
      input = std::move(decoded);
    }
  }
  if (!is_taken_as(plain_layout)) refuse_call(operation, call);
}

std::vector<Fallback> Dispatcher::fallbacks() const {
  const std::lock_guard lock(mutex_);
  return fallbacks_;
}

std::vector<Dispatcher::Entry> Dispatcher::find(std::string_view operation,
                                                std::string_view backend) const {
  std::vector<Entry> found;
  const std::lock_guard lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.key.operation == operation && entry.key.backend == backend) found.push_back(entry);
  }
  return found;
}

void Dispatcher::count(const HandlerKey& key, std::uint64_t decoded_bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(fallbacks_, key, &Fallback::key);
  Fallback& fallback = found != fallbacks_.end() ? *found : fallbacks_.emplace_back(Fallback{key});
  ++fallback.count;
  fallback.decoded_bytes += decoded_bytes;
}

}  // namespace hoist::ops
