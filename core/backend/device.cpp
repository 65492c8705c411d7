#include "backend/device.hpp"

#include <utility>

#include "backend/abi_dtype.hpp"
#include "base/fail.hpp"

namespace hoist::backend {
namespace {

hoist_device* open(const Backend& backend, const DeviceInfo& info) {
  hoist_device* device = nullptr;
  checked(info.id, "open the device", backend.table().device_open, backend.handle(), info.index,
          &device);
  return device;
}

}  // namespace

Device::Device(std::shared_ptr<Backend> backend, unsigned index, Seconds timeout)
    : backend_(std::move(backend)),
      description_(backend_->devices()[index]),
      handle_(open(*backend_, description_.info)),
      groups_(backend_->table(), handle_),
      timeout_(timeout) {}

Device::~Device() { table().device_close(handle_); }

void Device::refuse_as_lost() const {
  const std::lock_guard lock(mutex_);
  fail(ErrorCode::device_lost, "{}: the device is lost: {}", id(), loss_);
}

void Device::lose(Health health, std::string reason) const {
  const std::lock_guard lock(mutex_);
  if (health <= health_) return;
  if (health == Health::stuck) quarantine(shared_from_this());
  if (!is_lost()) backend_->log()(LogLevel::warning, "{}: is lost from now on: {}", id(), reason);
  loss_ = std::move(reason);
  health_ = health;
}

void Device::give_up_on(std::string_view stream) const {
  lose(Health::stuck,
       fmt::format("its stream \"{}\" has made no progress for {:g} s; if work may take that long, "
                   "raise devices.{}.timeout or set it to \"off\"",
                   stream, timeout_.count(), info().backend));
  refuse_as_lost();
}

// A stream that follows another device, or copies from one, passes that one's loss on.
void Device::fail_call(hoist_status status, std::string_view action,
                       const hoist_message& message) const {
  if (status == HOIST_DEVICE_LOST && !is_lost()) {
    if (backend_->devices().size() > 1 && !confirms_loss()) {
      throw_status(status, id(), fmt::format("{}, since it depends on a lost device", action),
                   message);
    }
    lose(Health::lost, text_of(message));
  }
  throw_status(status, id(), action, message);
}

/// Makes calls that concern no other device.
bool Device::confirms_loss() const {
  hoist_message ignored;
  std::uint64_t number = 0;
  if (table().memory_query(handle_, &number, &ignored) == HOIST_DEVICE_LOST) return true;
  hoist_stream* stream = nullptr;
  hoist_native native{};
  hoist_status status =
      table().stream_create(handle_, HOIST_STREAM_TRANSFER, &stream, &native, &ignored);
  if (status == HOIST_OK) {
    status = table().stream_mark(handle_, stream, &number, &ignored);
    table().stream_destroy(handle_, stream);
  }
  return status == HOIST_DEVICE_LOST;
}

std::optional<std::uint64_t> Device::free_bytes() const {
  if (is_stuck()) return std::nullopt;
  std::uint64_t bytes = 0;
  hoist_message ignored;
  if (table().memory_query(handle_, &bytes, &ignored) != HOIST_OK) return std::nullopt;
  return bytes;
}

void Device::empty_cache() const {
  if (capabilities().empty_cache) call("empty the cache", groups_.cache.cache_empty);
}

std::shared_ptr<std::byte> Device::allocate_pinned(std::uint64_t bytes) const {
  void* pointer = nullptr;
  call("pin host memory", groups_.pinning.pinned_allocate, bytes, &pointer);
  return {static_cast<std::byte*>(pointer), [self = shared_from_this()](std::byte* first) {
            self->release(self->groups_.pinning.pinned_free, first);
          }};
}

std::shared_ptr<std::byte> Device::pin(std::span<std::byte> range) const {
  call("pin host memory", groups_.registration.range_register, static_cast<void*>(range.data()),
       std::uint64_t{range.size()}, std::uint32_t{0});
  return {range.data(), [self = shared_from_this()](std::byte* first) {
            self->release(self->groups_.registration.range_unregister, first);
          }};
}

bool Device::can_read(const Device& source) const {
  hoist_message ignored;
  return backend_ == source.backend_ && !is_lost() && !source.is_lost() &&
         groups_.peer.peer_enable(handle_, source.handle_, &ignored) == HOIST_OK;
}

void Device::prepare_conversion(DType from, DType to) const {
  const std::string action = fmt::format("convert {} to {}", name_of(from), name_of(to));
  if (!to_abi(from) || !to_abi(to)) fail(ErrorCode::unsupported, "{}: cannot {}", id(), action);
  call(action, groups_.convert.convert_prepare, *to_abi(to), *to_abi(from));
}

template <class Hook, class... Args>
bool Device::prepares(const std::string& what, DType dtype, Hook hook, Args... args) const {
  const auto theirs = to_abi(dtype);
  if (!theirs || is_stuck()) return false;
  std::unique_lock lock(mutex_);
  if (const auto known = prepared_.find({what, dtype}); known != prepared_.end()) {
    return known->second;
  }
  lock.unlock();
  hoist_message ignored;
  const hoist_status status = hook(handle_, args..., *theirs, &ignored);
  lock.lock();
  if (status != HOIST_OUT_OF_MEMORY) prepared_[{what, dtype}] = status == HOIST_OK;
  return status == HOIST_OK;
}

bool Device::can_decode(const std::string& layout, DType to) const {
  return prepares("decode " + layout, to, groups_.decode.decode_prepare, layout.c_str());
}

bool Device::can_add_low_rank(DType dtype) const {
  return prepares("low rank", dtype, groups_.low_rank.low_rank_prepare);
}

}  // namespace hoist::backend
