// Devices, and the streams and buffers that they make.
#include "base/text.hpp"
#include "c_api/function.hpp"
#include "c_api/handles.hpp"

using namespace hoist;
using namespace hoist::c_api;

namespace {

Native native_from(const hoistrt_native* given) {
  const hoistrt_native& native = need(given, "native");
  if (native.kind > UINT8_MAX) {
    fail(ErrorCode::invalid_argument, "there is no native kind {}", native.kind);
  }
  return {static_cast<NativeKind>(native.kind), native.value, native.offset};
}

hoistrt_native native_to_c(const Native& native) {
  return {static_cast<std::uint32_t>(native.kind), native.value, native.offset};
}

std::uint32_t flags_of(const DeviceInfo& info) {
  return flag_if(info.shares_host_memory, HOISTRT_DEVICE_SHARES_HOST_MEMORY) |
         flag_if(info.host_addressable, HOISTRT_DEVICE_HOST_ADDRESSABLE) |
         flag_if(info.overlaps_copies, HOISTRT_DEVICE_OVERLAPS_COPIES) |
         flag_if(info.simulated, HOISTRT_DEVICE_SIMULATED) |
         flag_if(info.software, HOISTRT_DEVICE_SOFTWARE);
}

}  // namespace

hoistrt_status hoistrt_device_find(const hoistrt_runtime* runtime, const char* id,
                                   hoistrt_device** device, hoistrt_message* message) {
  return make(device, message, [&] {
    return hoistrt_device{need(runtime, "runtime").runtime.device(need_text(id, "id"))};
  });
}

hoistrt_status hoistrt_device_at(const hoistrt_runtime* runtime, uint32_t index,
                                 hoistrt_device** device, hoistrt_message* message) {
  return make(device, message, [&] {
    return hoistrt_device{element_at(need(runtime, "runtime").runtime.devices(), index, "device")};
  });
}

void hoistrt_device_destroy(hoistrt_device* device) { delete device; }

hoistrt_status hoistrt_device_describe(const hoistrt_device* device, hoistrt_device_info* info,
                                       hoistrt_message* message) {
  return fill(info, message, [&] {
    const DeviceInfo& known = need(device, "device").device.info();
    return hoistrt_device_info{.struct_size = sizeof *info,
                               .flags = flags_of(known),
                               .id = known.id.c_str(),
                               .backend = known.backend.c_str(),
                               .name = known.name.c_str(),
                               .architecture = known.architecture.c_str(),
                               .pci_address = known.pci_address.c_str(),
                               .uuid = known.uuid.c_str(),
                               .total_bytes = known.total_bytes,
                               .max_allocation_bytes = known.max_allocation_bytes,
                               .alignment = known.alignment};
  });
}

hoistrt_status hoistrt_device_memory(const hoistrt_device* device, hoistrt_memory_stats* stats,
                                     hoistrt_message* message) {
  return fill(stats, message, [&] {
    const MemoryStats now = need(device, "device").device.memory();
    return hoistrt_memory_stats{.struct_size = sizeof *stats,
                                .flags = 0,
                                .free_bytes = now.free_bytes,
                                .budget_bytes = now.budget_bytes,
                                .reserved_bytes = now.reserved_bytes,
                                .peak_bytes = now.peak_bytes,
                                .active_bytes = now.active_bytes};
  });
}

hoistrt_status hoistrt_device_set_budget(const hoistrt_device* device, uint64_t bytes,
                                         hoistrt_message* message) {
  return guard(message, [&] { need(device, "device").device.set_budget(bytes); });
}

hoistrt_status hoistrt_device_reclaim(const hoistrt_device* device, uint64_t bytes,
                                      uint64_t* reclaimed_bytes, hoistrt_message* message) {
  return guard(message, [&] {
    std::uint64_t& reclaimed = need(reclaimed_bytes, "reclaimed_bytes");
    reclaimed = need(device, "device").device.reclaim(bytes);
  });
}

hoistrt_status hoistrt_stream_default(const hoistrt_device* device, hoistrt_stream** stream,
                                      hoistrt_message* message) {
  return make(stream, message,
              [&] { return hoistrt_stream{need(device, "device").device.stream()}; });
}

hoistrt_status hoistrt_stream_create(const hoistrt_device* device,
                                     const hoistrt_stream_options* options, hoistrt_stream** stream,
                                     hoistrt_message* message) {
  return make(stream, message, [&] {
    refuse_unknown_flags(read_options(options).flags, 0);
    return hoistrt_stream{need(device, "device").device.create_stream()};
  });
}

hoistrt_status hoistrt_stream_import(const hoistrt_device* device, const hoistrt_native* native,
                                     hoistrt_stream** stream, hoistrt_message* message) {
  return make(stream, message, [&] {
    return hoistrt_stream{need(device, "device").device.import_stream(native_from(native))};
  });
}

void hoistrt_stream_destroy(hoistrt_stream* stream) { delete stream; }

hoistrt_status hoistrt_stream_native(const hoistrt_stream* stream, hoistrt_native* native,
                                     hoistrt_message* message) {
  return guard(message, [&] {
    need(native, "native") = native_to_c(need(stream, "stream").stream.native());
  });
}

hoistrt_status hoistrt_stream_run(const hoistrt_stream* stream, const hoistrt_function* kernel,
                                  hoistrt_message* message) {
  HostFunction function(kernel);
  return guard(message, [&] { need(stream, "stream").stream.run(function.hand_over()); });
}

hoistrt_status hoistrt_stream_keep(const hoistrt_stream* stream, const hoistrt_buffer* buffer,
                                   hoistrt_message* message) {
  return guard(message, [&] { need(stream, "stream").stream.keep(need(buffer, "buffer").buffer); });
}

hoistrt_status hoistrt_stream_synchronize(const hoistrt_stream* stream, hoistrt_message* message) {
  return guard(message, [&] { need(stream, "stream").stream.synchronize(); });
}

hoistrt_status hoistrt_buffer_allocate(const hoistrt_device* device, uint64_t bytes,
                                       const hoistrt_buffer_options* options,
                                       hoistrt_buffer** buffer, hoistrt_message* message) {
  return make(buffer, message, [&] {
    const Device& owner = need(device, "device").device;
    const hoistrt_buffer_options known = read_options(options);
    refuse_unknown_flags(known.flags, 0);
    return hoistrt_buffer{known.stream != nullptr ? owner.allocate(bytes, known.stream->stream)
                                                  : owner.allocate(bytes),
                          dlpack_device_of(owner)};
  });
}

hoistrt_status hoistrt_buffer_import(const hoistrt_device* device, const hoistrt_native* native,
                                     uint64_t bytes, hoistrt_buffer** buffer,
                                     hoistrt_message* message) {
  return make(buffer, message, [&] {
    const Device& owner = need(device, "device").device;
    const Native memory = native_from(native);
    if (memory.value == nullptr && bytes > 0) refuse_null("native: value");
    if (memory.offset > INT64_MAX || bytes > INT64_MAX) {
      fail(ErrorCode::invalid_argument, "no memory has {} bytes at offset {}", bytes,
           memory.offset);
    }
    return hoistrt_buffer{owner.import_buffer(memory, bytes), dlpack_device_of(owner)};
  });
}

void hoistrt_buffer_destroy(hoistrt_buffer* buffer) { delete buffer; }

hoistrt_status hoistrt_buffer_native(const hoistrt_buffer* buffer, hoistrt_native* native,
                                     hoistrt_message* message) {
  return guard(message, [&] {
    need(native, "native") = native_to_c(need(buffer, "buffer").buffer.native());
  });
}

hoistrt_status hoistrt_buffer_view(const hoistrt_buffer* buffer, hoistrt_view* view,
                                   hoistrt_message* message) {
  return guard(message, [&] {
    const hoistrt_buffer& whole = need(buffer, "buffer");
    need(view, "view") = {buffer, whole.row.in(whole.buffer, whole.where)};
  });
}
