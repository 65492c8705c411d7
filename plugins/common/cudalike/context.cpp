#include "common/cudalike/context.hpp"

namespace hoist::cudalike {

Binding::Binding(const vendor::Api& api, vendor::Current wanted) noexcept
    : api_(api), result_(api.attempt(api.current_get, &previous_)) {
  switched_ = result_ == vendor::success && previous_ != wanted;
  if (switched_) result_ = api_.attempt(api_.current_set, wanted);
  std::ignore = api_.attempt(api_.capture_mode_exchange, &capture_mode_);
}

Binding::~Binding() {
  std::ignore = api_.attempt(api_.capture_mode_exchange, &capture_mode_);
  if (switched_) std::ignore = api_.attempt(api_.current_set, previous_);
}

Context::Context(std::shared_ptr<const Driver> driver, std::uint32_t index)
    : driver_(std::move(driver)), api_(driver_->api()), ordinal_(static_cast<int>(index)) {
  open();
}

void Context::throw_if_lost() const {
  if (lost_) throw plugin::Error(HOIST_DEVICE_LOST, loss_);
}

bool Context::enable_peer(const Context& source) {
  if (ask(api_.peer_possible, device_, source.device_) == 0) return false;
  call_unless(vendor::peer_already_enabled, api_.peer_enable, source.handle_, 0U);
  return true;
}

void Context::check(const char* name, vendor::Result result, std::string_view detail) {
  if (result == vendor::success) return;
  const plugin::Error error = driver_->error(name, result);
  std::string text = error.what();
  if (!detail.empty()) text.append("\n").append(detail);
  if (error.status() == HOIST_DEVICE_LOST) {
    std::call_once(losing_, [&] {
      loss_ = text;
      lost_ = true;
    });
  }
  throw plugin::Error(error.status(), text);
}

bool Context::has(vendor::Attribute attribute) const {
  return driver_->attribute(device_, attribute) != 0;
}

// What we free goes straight back. The driver holds on to what the application frees in stream
// order.
void Context::trim_pools() {
  for (const auto* find : {&api_.pool_default, &api_.pool_current}) {
    auto* pool = ask(*find, device_);
    std::uint64_t reserved = 0;
    call(api_.pool_attribute, pool, vendor::pool_reserved_bytes, &reserved);
    if (reserved == 0) continue;
    call(api_.current_synchronize);  // trimming keeps frees that the host has not seen finish
    call(api_.pool_trim, pool, 0U);
  }
}

}  // namespace hoist::cudalike
