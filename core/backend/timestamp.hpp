#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "backend/stream.hpp"

namespace hoist::backend {

class Timestamp {
 public:
  static std::shared_ptr<const Timestamp> record(const std::shared_ptr<Stream>& stream);
  /// The same without marking the stream. The caller keeps it until a later mark has been reached,
  /// and uses only `since_reached`.
  static std::shared_ptr<Timestamp> record_unmarked(const std::shared_ptr<Stream>& stream);
  /// Has its stream keep it until it has been reached.
  void secure();

  [[nodiscard]] const Device& device() const noexcept { return stream_->device(); }
  /// Whether it has been reached, or never will be. Only asks.
  [[nodiscard]] bool is_settled() const;
  /// Waits until both have been reached.
  [[nodiscard]] std::chrono::nanoseconds since(const Timestamp& earlier) const;
  /// The same if they are known to have been. It releases nothing that the streams retain.
  [[nodiscard]] std::chrono::nanoseconds since_reached(const Timestamp& earlier) const;

 private:
  std::shared_ptr<Stream> stream_;
  std::shared_ptr<hoist_timestamp> handle_;
  std::uint64_t tick_ = 0;
};

}  // namespace hoist::backend
