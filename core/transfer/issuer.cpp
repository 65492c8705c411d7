#include "transfer/issuer.hpp"

#include <utility>

#include "backend/abi_dtype.hpp"
#include "base/access.hpp"

namespace hoist::transfer {
namespace {

hoist_place place_of(Address address) { return address.memory->at(address.offset); }

}  // namespace

Address Address::of(const Buffer& buffer) {
  Address address{Access::memory(buffer).get(), Access::offset(buffer), nullptr};
  if (address.memory != nullptr && address.device()->info().host_addressable) {
    address.host = buffer.data<std::byte>();
  }
  return address;
}

void Issuer::copy(Address to, Address from, hoist_rows rows) {
  const Copy next{to, from, rows};
  if (join(next)) return;
  flush();
  held_ = next;
}

bool Issuer::join(const Copy& next) {
  if (!held_ || next.rows.count != 1) return false;
  // How far `later` lies beyond `first`, or 0 if one call cannot reach both.
  const auto distance = [](Address first, Address later) -> std::uint64_t {
    if (first.memory != later.memory) return 0;
    if (first.memory != nullptr)
      return later.offset > first.offset ? later.offset - first.offset : 0;
    return later.host > first.host ? static_cast<std::uint64_t>(later.host - first.host) : 0;
  };
  const std::uint64_t to = distance(held_->to, next.to);
  const std::uint64_t from = distance(held_->from, next.from);
  hoist_rows& rows = held_->rows;

  if (rows.count == 1 && to == rows.bytes && from == rows.bytes) {
    rows = one_row(rows.bytes + next.rows.bytes);
    return true;
  }
  if (next.rows.bytes != rows.bytes || to < rows.bytes || from < rows.bytes) return false;
  if (rows.count == 1) rows = {1, rows.bytes, to, from};
  const bool is_next_row = to == rows.count * rows.to_pitch && from == rows.count * rows.from_pitch;
  if (is_next_row) ++rows.count;
  return is_next_row;
}

void Issuer::flush() {
  if (!held_) return;
  const Copy copy = *std::exchange(held_, std::nullopt);
  const auto& [to, from, rows] = copy;
  const bool from_peer = from.host == nullptr && !is_here(from);
  const bool rows_are_apart = rows.to_pitch >= rows.bytes && rows.from_pitch >= rows.bytes;
  if (rows.count > 1 && rows_are_apart && !from_peer &&
      stream_.device().capabilities().strided_copy) {
    return queue_rows(copy);
  }
  for (std::uint64_t row = 0; row < rows.count; ++row) {
    queue_row(to + row * rows.to_pitch, from + row * rows.from_pitch, rows.bytes);
  }
}

void Issuer::queue_row(Address to, Address from, std::uint64_t bytes) {
  const backend::Device& device = stream_.device();
  if (!is_here(to)) {
    stream_.queue("copy to the host", device.table().copy_to_host, static_cast<void*>(to.host),
                  place_of(from), bytes);
  } else if (is_here(from)) {
    stream_.queue("copy", device.table().copy_on_device, place_of(to), place_of(from), bytes);
  } else if (from.host != nullptr) {
    stream_.queue("copy to the device", device.table().copy_to_device, place_of(to),
                  static_cast<const void*>(from.host), bytes);
  } else {
    from.device()->refuse_if_lost();
    stream_.queue("copy from a peer", device.groups().peer.peer_copy, place_of(to),
                  from.device()->handle(), place_of(from), bytes);
  }
}

void Issuer::queue_rows(const Copy& copy) {
  const auto& [to, from, rows] = copy;
  const hoist_group_strided& hooks = stream_.device().groups().strided;
  if (!is_here(to)) {
    stream_.queue("copy to the host", hooks.rows_to_host, static_cast<void*>(to.host),
                  place_of(from), rows);
  } else if (is_here(from)) {
    stream_.queue("copy", hooks.rows_on_device, place_of(to), place_of(from), rows);
  } else {
    stream_.queue("copy to the device", hooks.rows_to_device, place_of(to),
                  static_cast<const void*>(from.host), rows);
  }
}

void Issuer::convert(Address to, DType to_dtype, Address from, DType from_dtype,
                     std::uint64_t count) {
  flush();
  const hoist_conversion conversion{sizeof conversion,
                                    *backend::to_abi(to_dtype),
                                    *backend::to_abi(from_dtype),
                                    1.0F,
                                    place_of(to),
                                    place_of(from),
                                    count};
  stream_.queue("convert", stream_.device().groups().convert.convert_run, &conversion);
}

}  // namespace hoist::transfer
