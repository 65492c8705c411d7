#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/dispatch.hpp"

namespace hoist::ops {

/// The handlers of one runtime, and the count of what they have passed over.
class Dispatcher {
 public:
  /// Queues the decoding of an input on the call's stream, into memory that lasts for that stream.
  using Decoder = std::function<Tensor(const QuantizedTensor&)>;

  void add(HandlerKey key, Handler handler);
  void dispatch(std::string_view operation, Call call, const Decoder& decode);
  [[nodiscard]] std::vector<Fallback> fallbacks() const;

 private:
  struct Entry {
    HandlerKey key;
    std::shared_ptr<const Handler> handler;
  };

  /// Newest first.
  [[nodiscard]] std::vector<Entry> find(std::string_view operation, std::string_view backend) const;
  void count(const HandlerKey& key, std::uint64_t decoded_bytes);

  mutable std::mutex mutex_;  // guards all below; never held while a handler runs
  std::vector<Entry> entries_;
  std::vector<Fallback> fallbacks_;
};

}  // namespace hoist::ops
