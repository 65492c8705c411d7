#include "xpu/stream.hpp"

#include "xpu/pacer.hpp"

namespace hoist::xpu {
namespace {

/// ZE_COMMAND_QUEUE_FLAG_IN_ORDER, from API 1.7.
constexpr ze_command_queue_flags_t in_order_flag = ZE_BIT(1);

}  // namespace

Stream::Stream(Gpu& gpu, std::uint32_t purpose)
    : gpu_(gpu), owned_(gpu.api.list_destroy), events_(gpu) {
  const Card& card = gpu.card;
  computes_ = purpose != HOIST_STREAM_TRANSFER || !card.copy_group;
  auto description = tagged<ze_command_queue_desc_t>(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
  description.ordinal = computes_ ? card.compute_group : *card.copy_group;
  description.mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;
  description.flags = in_order_flag;
  gpu.throw_if_lost();
  // An older loader's validation refuses the flag, whatever the driver can do.
  in_order_ = card.has_ordered_lists &&
              gpu.api.list_create.attempt(gpu.context, card.handle, &description, owned_.out()) ==
                  ZE_RESULT_SUCCESS;
  description.flags = 0;
  if (!in_order_)
    gpu.call(gpu.api.list_create, gpu.context, card.handle, &description, owned_.out());
  list_ = owned_.get();
}

Stream::Stream(Gpu& gpu, hoist_native native)
    : gpu_(gpu),
      owned_(gpu.api.list_destroy),
      list_(static_cast<ze_command_list_handle_t>(native.value)),
      events_(gpu) {
  const auto refuse_if = [](bool wrong, const std::string& reason) {
    if (wrong) throw plugin::Error(HOIST_INVALID_ARGUMENT, "cannot import the stream: " + reason);
  };
  refuse_if(native.kind != HOIST_NATIVE_ZE_COMMAND_LIST, "it is not a Level Zero command list");
  refuse_if(list_ == nullptr, "Level Zero has no default stream");
  // What an older driver cannot tell is taken on trust.
  const auto asked = [&](const auto& query, auto fallback) {
    auto answer = fallback;
    return query.attempt(list_, &answer) == ZE_RESULT_SUCCESS ? answer : fallback;
  };
  const Api& api = gpu.api;
  refuse_if(asked(api.list_is_immediate, ze_bool_t{1}) == 0, "it is not an immediate list");
  refuse_if(asked(api.list_context, gpu.context) != gpu.context,
            "it was not made in this backend's Level Zero context");
  refuse_if(asked(api.list_device, gpu.card.handle) != gpu.card.handle, "it is for another device");
  computes_ = gpu.card.computes_on(asked(api.list_group, std::uint32_t{UINT32_MAX}));
}

Stream::~Stream() { drain(); }

template <class Function, class... Values>
void Stream::append(const Symbol<Function>& command, Values... values) {
  throw_if_failed();
  const Api& api = gpu_.api;
  std::unique_lock lock(list_mutex_);
  if (!in_order_) gpu_.call(api.append_barrier, list_, nullptr, 0U, nullptr);
  gpu_.call(command, list_, values..., nullptr, 0U, nullptr);
  if (in_order_ || api.append_barrier.attempt(list_, nullptr, 0U, nullptr) == ZE_RESULT_SUCCESS) {
    return;
  }
  // An error would say that nothing was queued. A mark is a barrier too, so try that first.
  lock.unlock();
  mark();
}

void Stream::copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) {
  append(gpu_.api.append_copy, plugin::address_of(to), from, bytes);
}

void Stream::copy_to_host(void* to, hoist_place from, std::uint64_t bytes) {
  append(gpu_.api.append_copy, to, plugin::address_of(from), bytes);
}

void Stream::copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) {
  append(gpu_.api.append_copy, plugin::address_of(to), plugin::address_of(from), bytes);
}

void Stream::rectangle_to_device(hoist_place to, const void* from, hoist_rows rows) {
  copy_rectangle(plugin::address_of(to), from, rows);
}

void Stream::rectangle_to_host(void* to, hoist_place from, hoist_rows rows) {
  copy_rectangle(to, plugin::address_of(from), rows);
}

void Stream::rectangle_on_device(hoist_place to, hoist_place from, hoist_rows rows) {
  copy_rectangle(plugin::address_of(to), plugin::address_of(from), rows);
}

void Stream::copy_rectangle(void* to, const void* from, hoist_rows rows) {
  ze_copy_region_t region{};  // a depth of 0 means two dimensions
  region.width = static_cast<std::uint32_t>(rows.bytes);
  region.height = static_cast<std::uint32_t>(rows.count);
  append(gpu_.api.append_rows, to, &region, static_cast<std::uint32_t>(rows.to_pitch), 0U, from,
         &region, static_cast<std::uint32_t>(rows.from_pitch), 0U);
}

void Stream::launch(ze_kernel_handle_t kernel, const ze_group_count_t& groups) {
  if (computes_) return append(gpu_.api.append_launch, kernel, &groups);
  {
    const std::lock_guard lock(extras_mutex_);
    if (!computer_) computer_ = std::make_unique<Stream>(gpu_, HOIST_STREAM_COMPUTE);
  }
  computer_->follow(*this, mark());
  computer_->launch(kernel, groups);
  follow(*computer_, computer_->mark());
}

void Stream::write_timestamp(std::uint64_t* counter) { append(gpu_.api.append_timestamp, counter); }

void Stream::occupy(std::chrono::nanoseconds duration) {
  {
    const std::lock_guard lock(extras_mutex_);
    if (!pacer_) pacer_ = std::make_unique<Pacer>(gpu_, *this);
  }
  pacer_->hold(duration);
}

std::unique_ptr<plugin::Event> Stream::create_event() { return events_.create(); }

// Only a barrier without events to wait for covers all that came before it.
void Stream::record(plugin::Event& event) {
  const std::lock_guard lock(list_mutex_);
  gpu_.call(gpu_.api.append_barrier, list_, static_cast<Event&>(event).handle(), 0U, nullptr);
}

void Stream::await(plugin::Event& event) {
  ze_event_handle_t handle = static_cast<Event&>(event).handle();
  const std::lock_guard lock(list_mutex_);
  gpu_.call(gpu_.api.append_wait, list_, 1U, &handle);
}

}  // namespace hoist::xpu
