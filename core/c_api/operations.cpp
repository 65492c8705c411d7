// Scheduled operations, copies among them.
#include <span>

#include "c_api/function.hpp"
#include "c_api/handles.hpp"

using namespace hoist;
using namespace hoist::c_api;

namespace {

void refuse_weight(const hoistrt_buffer* buffer, std::string_view name) {
  if (buffer == nullptr || !buffer->is_weight) return;
  fail(ErrorCode::invalid_argument, "{}: a weight is only to be read", name);
}

/// As one row of bytes.
TensorView row_of(const hoistrt_region& region, std::string_view name) {
  if (region.buffer != nullptr && region.host != nullptr) {
    fail(ErrorCode::invalid_argument, "{}: a region is in a buffer or on the host, not both", name);
  }
  if (region.buffer != nullptr) {
    return {region.buffer->buffer.slice(region.offset, region.bytes), DType::u8, {region.bytes}};
  }
  if (region.bytes == 0) return {std::span<std::byte>(), DType::u8, {0}};
  if (region.host == nullptr) refuse_null(fmt::format("{}: the buffer, and also the host,", name));
  if (region.offset > PTRDIFF_MAX || region.bytes > PTRDIFF_MAX) {
    fail(ErrorCode::invalid_argument, "{}: no memory has {} bytes at offset {}", name, region.bytes,
         region.offset);
  }
  const std::span bytes(static_cast<std::byte*>(region.host) + region.offset, region.bytes);
  return {bytes, DType::u8, {region.bytes}};
}

Region region_of(const hoistrt_region& region, std::string_view name) {
  const TensorView row = row_of(region, name);
  return region.buffer != nullptr ? Region(row.buffer()) : Region(row.host());
}

OperationOptions options_of(const hoistrt_operation_options* given) {
  const hoistrt_operation_options known = read_options(given);
  OperationOptions options{.priority = priority_of(known.priority)};
  for (const hoistrt_operation* earlier : need_array(known.after, known.after_count, "after")) {
    options.after.push_back(need(earlier, "an operation in after").operation);
  }
  for (const hoistrt_region& region : need_array(known.reads, known.read_count, "reads")) {
    options.reads.push_back(region_of(region, "reads"));
  }
  for (const hoistrt_region& region : need_array(known.writes, known.write_count, "writes")) {
    refuse_weight(region.buffer, "writes");
    options.writes.push_back(region_of(region, "writes"));
  }
  return options;
}

}  // namespace

hoistrt_status hoistrt_operation_submit(const hoistrt_runtime* runtime,
                                        const hoistrt_function* work,
                                        const hoistrt_operation_options* options,
                                        hoistrt_operation** operation, hoistrt_message* message) {
  HostFunction function(work);
  return make(operation, message, [&] {
    const Runtime& owner = need(runtime, "runtime").runtime;
    return hoistrt_operation{owner.submit(function.hand_over(), options_of(options))};
  });
}

hoistrt_status hoistrt_operation_submit_to(const hoistrt_runtime* runtime,
                                           const hoistrt_device* device,
                                           const hoistrt_function* issue,
                                           const hoistrt_operation_options* options,
                                           hoistrt_operation** operation,
                                           hoistrt_message* message) {
  HostFunction function(issue);
  return make(operation, message, [&] {
    const Runtime& owner = need(runtime, "runtime").runtime;
    return hoistrt_operation{owner.submit(
        need(device, "device").device, [call = function.hand_over()](const Stream&) { call(); },
        options_of(options))};
  });
}

hoistrt_status hoistrt_operation_record(const hoistrt_runtime* runtime,
                                        const hoistrt_stream* stream, hoistrt_operation** operation,
                                        hoistrt_message* message) {
  return make(operation, message, [&] {
    const Runtime& owner = need(runtime, "runtime").runtime;
    return hoistrt_operation{owner.record(need(stream, "stream").stream)};
  });
}

hoistrt_status hoistrt_operation_copy(const hoistrt_runtime* runtime, const hoistrt_region* from,
                                      const hoistrt_region* to,
                                      const hoistrt_operation_options* options,
                                      hoistrt_operation** operation, hoistrt_message* message) {
  return make(operation, message, [&] {
    const Runtime& owner = need(runtime, "runtime").runtime;
    refuse_weight(need(to, "to").buffer, "to");
    if (need(from, "from").bytes != to->bytes) {
      fail(ErrorCode::invalid_argument, "cannot copy {} bytes into {}", from->bytes, to->bytes);
    }
    return hoistrt_operation{
        owner.copy(row_of(*from, "from"), row_of(*to, "to"), options_of(options))};
  });
}

hoistrt_status hoistrt_operation_copy_view(const hoistrt_runtime* runtime, const hoistrt_view* from,
                                           const hoistrt_view* to,
                                           const hoistrt_operation_options* options,
                                           hoistrt_operation** operation,
                                           hoistrt_message* message) {
  return make(operation, message, [&] {
    const Runtime& owner = need(runtime, "runtime").runtime;
    refuse_weight(need(to, "to").buffer, "to");
    return hoistrt_operation{
        owner.copy(view_of(need(from, "from"), "from"), view_of(*to, "to"), options_of(options))};
  });
}

void hoistrt_operation_destroy(hoistrt_operation* operation) { delete operation; }

hoistrt_status hoistrt_operation_wait(const hoistrt_operation* operation, uint64_t timeout_ns,
                                      hoistrt_message* message) {
  return guard(message, [&] {
    const Operation& awaited = need(operation, "operation").operation;
    const std::optional<Seconds> timeout = timeout_of(timeout_ns);
    if (!timeout) {
      awaited.wait();
    } else if (!awaited.wait_for(*timeout)) {
      throw TimedOut(
          fmt::format("the operation has not ended within {}", format_duration(*timeout)));
    }
  });
}

hoistrt_status hoistrt_operation_cancel(const hoistrt_operation* operation, uint32_t* is_cancelled,
                                        hoistrt_message* message) {
  return guard(message, [&] {
    std::uint32_t& result = need(is_cancelled, "is_cancelled");
    result = need(operation, "operation").operation.cancel() ? 1 : 0;
  });
}
