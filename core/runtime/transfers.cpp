// The members of Runtime that copy, and that ask what a copy would cost.
#include <filesystem>
#include <optional>
#include <variant>
#include <vector>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

using transfer::bytes_view;
using transfer::ordered;

void require_equal(std::uint64_t from, std::uint64_t to) {
  if (from != to) fail(ErrorCode::invalid_argument, "cannot copy {} bytes into {}", from, to);
}

Route already_there() { return {Strategy::none, "the data is there already, in that dtype"}; }

}  // namespace

Operation Runtime::copy(std::span<const std::byte> from, const Buffer& to,
                        const OperationOptions& options) const {
  require_equal(from.size(), to.bytes());
  return copy(bytes_view(from, from.size()), bytes_view(to, to.bytes()), options);
}

Operation Runtime::copy(const Buffer& from, std::span<std::byte> to,
                        const OperationOptions& options) const {
  require_equal(from.bytes(), to.size());
  return copy(bytes_view(from, from.bytes()), bytes_view(to, to.size()), options);
}

Operation Runtime::copy(const Buffer& from, const Buffer& to,
                        const OperationOptions& options) const {
  require_equal(from.bytes(), to.bytes());
  return copy(bytes_view(from, from.bytes()), bytes_view(to, to.bytes()), options);
}

Operation Runtime::copy(const TensorView& from, const TensorView& to,
                        const OperationOptions& options) const {
  return parts_->commons.transfers->copy(from, to, ordered(options, from, &to));
}

Arrival Runtime::bring(const TensorView& from, const Destination& to,
                       const OperationOptions& options) const {
  const DType dtype = to.dtype.value_or(from.dtype());
  const bool is_there =
      transfer::Address::of(from.buffer()).device() == parts_->open(to.device).device.get();
  if (is_there && dtype == from.dtype() && !to.copy) {
    return {from, submit([] {}, ordered(options, from, nullptr))};
  }
  const TensorView view(to.device.allocate(bytes_of(dtype, from.shape())), dtype, from.shape());
  return {view, copy(from, view, options)};
}

Route Runtime::route(const TensorView& from, const TensorView& to) const {
  return parts_->commons.transfers->route(from, to);
}

Route Runtime::route(const Place& from, const Place& to, std::uint64_t elements) const {
  const auto spot_of = [&](const Place& place, const std::optional<transfer::Stored>& file) {
    const auto* device = std::get_if<Device>(&place.where);
    const auto* host = std::get_if<HostMemory>(&place.where);
    return transfer::Engine::Spot{device != nullptr ? parts_->open(*device).device.get() : nullptr,
                                  file ? &*file : nullptr,
                                  host != nullptr && *host == HostMemory::pinned, place.dtype};
  };
  std::optional<transfer::Stored> read;
  std::optional<transfer::Stored> written;
  if (const auto* path = std::get_if<std::filesystem::path>(&from.where)) read.emplace(File(*path));
  if (const auto* path = std::get_if<std::filesystem::path>(&to.where)) written.emplace(*path);
  const transfer::Engine::Spot source = spot_of(from, read);
  const transfer::Engine::Spot target = spot_of(to, written);

  const bool is_one_file = read && written && read->path() == written->path();
  if (is_one_file ? from.dtype == to.dtype : source == target) return already_there();
  return parts_->commons.transfers->route(source, target, elements);
}

}  // namespace hoist
