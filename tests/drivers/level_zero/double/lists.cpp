// Immediate command lists, and events.
#include <cstring>

#include "level_zero/double/objects.hpp"

using namespace hoist::drivers;

namespace {

constexpr ze_command_queue_flags_t in_order_flag = ZE_BIT(1);

const Signal& signal_for(const Call& call, const _ze_command_list_handle_t& list,
                         ze_event_handle_t event) {
  const _ze_event_pool_handle_t& pool = *call.use(event).pool;
  call.expect(pool.context == list.context, "the event is of another context");
  call.expect(pool.devices.empty() || std::ranges::count(pool.devices, list.device) > 0,
              "the event's pool is not for this device");
  return event->signal;
}

const Signal& signal_for_host(const Call& call, ze_event_handle_t event) {
  call.expect((call.use(event).pool->description.flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0,
              "the event's pool is not HOST_VISIBLE");
  return event->signal;
}

void expect_unsignalled(const Call& call, const Signal& signal) {
  call.expect(signal.setters() == 0 && !signal.time(), "the event is signalled again unreset");
}

void expect_unused(const Call& call, const Signal& signal) {
  call.expect(signal.setters() == 0 && signal.waiters() == 0, "queued work still uses the event");
}

Command named(const Call& call) {
  Command command;
  command.call = call.name;
  return command;
}

/// Answers a question about a list, which API 1.4 cannot.
template <class Answer>
ze_result_t tell(const char* function, ze_command_list_handle_t list, const Answer& answer) {
  return serve(function, [&](const Call& call) {
    Call::fail_if(!is_current_api(), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    answer(call.use(list));
  });
}

}  // namespace

void hoist::drivers::append(const Call& call, ze_command_list_handle_t list, Command command,
                            ze_event_handle_t signal, std::uint32_t wait_count,
                            ze_event_handle_t* waits) {
  const Turn turn(call, call.use(list));
  const int device = list->device->index;
  Call::fail_if_lost(device);
  for (const Span& span : command.spans) {
    if (!span.block) continue;
    call.expect(span.block->owner == list->context, "the memory is of another context");
    call.expect(span.block->space == Space::pinned || span.block->device == device || is_on("peer"),
                "the device cannot access its peer's memory");
  }
  for (std::uint32_t index = 0; index < wait_count; ++index) {
    command.waits.push_back(signal_for(call, *list, waits[index]));
  }
  if (signal != nullptr) {
    expect_unsignalled(call, command.signals.emplace_back(signal_for(call, *list, signal)));
  }
  list->queue->submit(std::move(command));
  if (list->description.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS) {
    Call::fail_if(list->queue->drain() == Outcome::lost, ZE_RESULT_ERROR_DEVICE_LOST);
  }
}

ze_result_t zeCommandListCreateImmediate(ze_context_handle_t context, ze_device_handle_t device,
                                         const ze_command_queue_desc_t* description,
                                         ze_command_list_handle_t* list) {
  return serve(__func__, [&](const Call& call) {
    call.use(context);
    call.expect_type(description, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
    call.expect(description->ordinal <= compute_group() && description->index == 0,
                "there is no such queue");
    const bool in_order = (description->flags & in_order_flag) != 0;
    call.expect(!in_order || is_current_api(), "in-order lists come with API 1.7");
    Call::fail_if_lost(device->index);
    *list = Call::hand_out(new _ze_command_list_handle_t{{}, context, device, *description, {}});
    (*list)->queue.emplace(device->index, in_order ? Queue::Order::finish : Queue::Order::start);
    ++context->children;
  });
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t list) {
  return serve(__func__, [&](const Call& call) {
    call.expect(!call.use(list).queue->busy(), "the list still has work");
    --list->context->children;
    call.destroy(list);
  });
}

ze_result_t zeCommandListAppendBarrier(ze_command_list_handle_t list, ze_event_handle_t signal,
                                       uint32_t wait_count, ze_event_handle_t* waits) {
  return serve(__func__, [&](const Call& call) {
    Command command = named(call);
    command.after_all = wait_count == 0;
    append(call, list, std::move(command), signal, wait_count, waits);
  });
}

ze_result_t zeCommandListAppendWaitOnEvents(ze_command_list_handle_t list, uint32_t count,
                                            ze_event_handle_t* events) {
  return serve(__func__,
               [&](const Call& call) { append(call, list, named(call), nullptr, count, events); });
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t list, void* to, const void* from,
                                          size_t bytes, ze_event_handle_t signal,
                                          uint32_t wait_count, ze_event_handle_t* waits) {
  return serve(__func__, [&](const Call& call) {
    auto command = copy_command(call.name, to, from, bytes);
    Call::fail_if(!command, ZE_RESULT_ERROR_INVALID_ARGUMENT);
    append(call, list, std::move(*command), signal, wait_count, waits);
  });
}

ze_result_t zeCommandListAppendMemoryCopyRegion(
    ze_command_list_handle_t list, void* to, const ze_copy_region_t* to_region, uint32_t to_pitch,
    uint32_t /*to_slice_pitch*/, const void* from, const ze_copy_region_t* from_region,
    uint32_t from_pitch, uint32_t /*from_slice_pitch*/, ze_event_handle_t signal,
    uint32_t wait_count, ze_event_handle_t* waits) {
  return serve(__func__, [&](const Call& call) {
    const ze_copy_region_t plain{0, 0, 0, to_region->width, to_region->height, 0};
    for (const ze_copy_region_t* region : {to_region, from_region}) {
      call.expect(std::memcmp(region, &plain, sizeof plain) == 0,
                  "the double takes only equal, flat regions at the origin");
    }
    auto command =
        rows_command(call.name, to, from, {plain.height, plain.width, to_pitch, from_pitch});
    Call::fail_if(!command, ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
    append(call, list, std::move(*command), signal, wait_count, waits);
  });
}

ze_result_t zeCommandListAppendWriteGlobalTimestamp(ze_command_list_handle_t list,
                                                    uint64_t* counter, ze_event_handle_t signal,
                                                    uint32_t wait_count, ze_event_handle_t* waits) {
  return serve(__func__, [&](const Call& call) {
    const auto span = resolve(call.name, counter, sizeof *counter, true);
    call.expect(span && span->block, "the device cannot reach the counter");
    Command command = named(call);
    command.spans = {*span};
    const bool stepped = setting("clock") == "stepped";
    const std::uint64_t step = stepped ? call.use(list).context->timestamps++ : 0;
    command.work = [=, data = span->data] {
      const std::chrono::duration<double> now = Clock::now().time_since_epoch();
      const std::uint64_t cycles = stepped ? step * (clock_hertz / 1000) - 1
                                           : static_cast<std::uint64_t>(now.count() * clock_hertz);
      // The bits above the valid ones are noise.
      const std::uint64_t word = (cycles & ((1ULL << timestamp_bits) - 1)) | cycles
                                                                                 << timestamp_bits;
      std::memcpy(data, &word, sizeof word);
    };
    append(call, list, std::move(command), signal, wait_count, waits);
  });
}

ze_result_t zeEventPoolCreate(ze_context_handle_t context, const ze_event_pool_desc_t* description,
                              uint32_t device_count, ze_device_handle_t* devices,
                              ze_event_pool_handle_t* pool) {
  return serve(__func__, [&](const Call& call) {
    call.expect_type(description, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC);
    ++call.use(context).children;
    *pool = Call::hand_out(
        new _ze_event_pool_handle_t{{},
                                    {},
                                    context,
                                    *description,
                                    {devices, devices + device_count},
                                    std::vector<std::atomic<bool>>(description->count)});
  });
}

ze_result_t zeEventPoolDestroy(ze_event_pool_handle_t pool) {
  return serve(__func__, [&](const Call& call) {
    ze_context_handle_t context = call.use(pool).context;
    call.destroy(pool);
    --context->children;
  });
}

ze_result_t zeEventCreate(ze_event_pool_handle_t pool, const ze_event_desc_t* description,
                          ze_event_handle_t* event) {
  return serve(__func__, [&](const Call& call) {
    const Turn turn(call, call.use(pool));
    call.expect_type(description, ZE_STRUCTURE_TYPE_EVENT_DESC);
    call.expect(description->index < pool->taken.size(), "the index is outside the pool");
    call.expect(!pool->taken[description->index].exchange(true), "another event has that index");
    const int device = pool->devices.empty() ? 0 : pool->devices.front()->index;
    *event = Call::hand_out(new _ze_event_handle_t{pool, *description, device});
    ++pool->children;
  });
}

ze_result_t zeEventDestroy(ze_event_handle_t event) {
  return serve(__func__, [&](const Call& call) {
    expect_unused(call, call.use(event).signal);
    event->pool->taken[event->description.index] = false;
    --event->pool->children;
    call.destroy(event);
  });
}

ze_result_t zeEventQueryStatus(ze_event_handle_t event) {
  return serve(__func__, [&](const Call& call) {
    const Signal& signal = signal_for_host(call, event);
    call.expect((event->description.signal & ZE_EVENT_SCOPE_FLAG_HOST) != 0,
                "without host scope, the host may not see what came before the event");
    Call::fail_if_lost(event->device);
    Call::fail_if(!signal.time(), ZE_RESULT_NOT_READY);
  });
}

ze_result_t zeEventHostSignal(ze_event_handle_t event) {
  return serve(__func__, [&](const Call& call) {
    const Signal signal = signal_for_host(call, event);
    expect_unsignalled(call, signal);
    signal.set();
  });
}

ze_result_t zeEventHostReset(ze_event_handle_t event) {
  return serve(__func__, [&](const Call& call) {
    expect_unused(call, signal_for_host(call, event));
    event->signal.reset();
  });
}

// NOLINTBEGIN(readability-identifier-naming)
LEVEL_ZERO_EXPORT ze_result_t zeCommandListGetContextHandle(ze_command_list_handle_t list,
                                                            ze_context_handle_t* context) {
  return tell(__func__, list, [&](const auto& known) { *context = known.context; });
}

LEVEL_ZERO_EXPORT ze_result_t zeCommandListGetDeviceHandle(ze_command_list_handle_t list,
                                                           ze_device_handle_t* device) {
  return tell(__func__, list, [&](const auto& known) { *device = known.device; });
}

LEVEL_ZERO_EXPORT ze_result_t zeCommandListGetOrdinal(ze_command_list_handle_t list,
                                                      uint32_t* ordinal) {
  return tell(__func__, list, [&](const auto& known) { *ordinal = known.description.ordinal; });
}

LEVEL_ZERO_EXPORT ze_result_t zeCommandListIsImmediate(ze_command_list_handle_t list,
                                                       ze_bool_t* immediate) {
  return tell(__func__, list, [&](const auto&) { *immediate = 1; });
}
// NOLINTEND(readability-identifier-naming)
