#include "backend/backend.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "backend/abi_dtype.hpp"
#include "backend/blocking.hpp"
#include "backend/status.hpp"
#include "backend/validation/layer.hpp"
#include "base/fail.hpp"

namespace hoist::backend {
namespace {

std::string field_text(std::span<const char> field) {
  return {field.data(), strnlen(field.data(), field.size())};
}

std::string uuid_text(std::span<const std::uint8_t> uuid) {
  std::string text;
  if (std::ranges::all_of(uuid, [](std::uint8_t byte) { return byte == 0; })) return text;
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    text += fmt::format("{}{:02x}", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", uuid[i]);
  }
  return text;
}

/// Without options the config cannot be at fault, and must not stop the other backends.
[[noreturn]] void refuse_options(const char* backend, const hoist_host& host,
                                 const std::string& reason) {
  if (host.option_count == 0) fail(ErrorCode::failed, "{}", reason);
  const bool begins_with_key = std::ranges::any_of(
      std::span(host.options, host.option_count), [&](const hoist_option& option) {
        return reason.starts_with(std::string(option.key) + ':');
      });
  fail(ErrorCode::bad_config, "backends.{}{}{}", backend, begins_with_key ? "." : ": ", reason);
}

}  // namespace

Backend::Backend(const hoist_plugin& table, std::map<std::string, std::string> options,
                 const Environment& environment)
    : table_(table),
      services_(table.name, std::move(options), environment),
      validator_(environment.validator.get()) {
  std::uint32_t count = 0;
  hoist_message message{};
  switch (start_backend(table, services_.host(), &table_, &handle_, &count, &message)) {
    case HOIST_OK: break;
    case HOIST_INVALID_ARGUMENT: refuse_options(table.name, *services_.host(), text_of(message));
    case HOIST_UNAVAILABLE: fail(ErrorCode::not_found, "{}", text_of(message));
    default: fail(ErrorCode::failed, "{}", text_of(message));
  }
  try {
    if (validator_ != nullptr) validation::wrap(table_, handle_, environment.validator);
    if (count == 0) fail(ErrorCode::not_found, "it found no device");
    for (std::uint32_t index = 0; index < count; ++index) devices_.push_back(describe(index));
  } catch (...) {
    table_.backend_shutdown(handle_);
    throw;
  }
}

Backend::~Backend() { table_.backend_shutdown(handle_); }

Description Backend::describe(std::uint32_t index) const {
  Description device;
  DeviceInfo& info = device.info;
  info.backend = table_.name;
  info.index = index;
  info.id = fmt::format("{}:{}", info.backend, index);

  hoist_device_info raw{};
  raw.struct_size = sizeof raw;
  checked(info.id, "describe the device", table_.device_describe, handle_, index, &raw);
  if (!std::has_single_bit(raw.alignment) || raw.max_allocation_bytes == 0) {
    fail(ErrorCode::failed, "{} reports an alignment of {} and a largest allocation of {}", info.id,
         raw.alignment, raw.max_allocation_bytes);
  }

  info.name = field_text(raw.name);
  info.architecture = field_text(raw.architecture);
  info.pci_address = field_text(raw.pci_address);
  info.uuid = uuid_text(raw.uuid);
  info.total_bytes = raw.total_bytes;
  info.max_allocation_bytes = raw.max_allocation_bytes;
  info.alignment = raw.alignment;
  for (const auto& [dtype, id] : abi_dtypes) {
    if ((raw.dtypes >> id & 1U) != 0) info.dtypes.push_back(dtype);
  }
  info.shares_host_memory = (raw.flags & HOIST_DEVICE_SHARES_HOST_MEMORY) != 0;
  info.host_addressable = (raw.flags & HOIST_DEVICE_HOST_ADDRESSABLE) != 0;
  info.overlaps_copies = (raw.flags & HOIST_DEVICE_OVERLAPS_COPIES) != 0;
  info.software = (raw.flags & HOIST_DEVICE_SOFTWARE) != 0;
  info.simulated = (raw.flags & HOIST_DEVICE_SIMULATED) != 0;

  device.pin_domain = {this, raw.pin_domain};
  device.stream_domain = {this, raw.stream_domain};
  device.link_bandwidth = static_cast<double>(raw.link_bandwidth);
  return device;
}

}  // namespace hoist::backend
