#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "common/cudalike/context.hpp"
#include "common/cudalike/host_ranges.hpp"
#include "common/device.hpp"

namespace hoist::cudalike {

using OwnedEvent = Owned<vendor::Event>;

OwnedEvent make_event(const std::shared_ptr<Context>& context, unsigned flags);

class Stream final : public common::Stream {
 public:
  /// A stream of our own.
  Stream(std::shared_ptr<Context> context, const HostRanges& pinned);
  /// The application's, which is left alive.
  Stream(std::shared_ptr<Context> context, const HostRanges& pinned, vendor::Stream handle);
  ~Stream() override;

  /// The vendor's handle of a stream that is about to get work. Throws if it has failed.
  static vendor::Stream ready(plugin::Stream& stream);

  [[nodiscard]] hoist_native native() const noexcept override;
  void follow(plugin::Stream& leader, std::uint64_t tick) override;
  void copy_to_device(hoist_place to, const void* from, std::uint64_t bytes) override;
  void copy_to_host(void* to, hoist_place from, std::uint64_t bytes) override;
  void copy_on_device(hoist_place to, hoist_place from, std::uint64_t bytes) override;
  void rectangle_to_device(hoist_place to, const void* from, hoist_rows rows) override;
  void rectangle_to_host(void* to, hoist_place from, hoist_rows rows) override;
  void rectangle_on_device(hoist_place to, hoist_place from, hoist_rows rows) override;

 private:
  std::unique_ptr<plugin::Event> create_event() override;
  void record(plugin::Event& event) override;
  void await(plugin::Event& event) override;

  void copy_with_host(Direction direction, std::byte* to, const std::byte* from,
                      std::uint64_t bytes);
  void require_one_kind(const void* host, std::uint64_t bytes) const;

  std::shared_ptr<Context> context_;
  const vendor::Api& api_ = context_->api();
  const HostRanges& pinned_;
  std::optional<Owned<vendor::Stream>> owned_;
  vendor::Stream handle_;
};

}  // namespace hoist::cudalike
