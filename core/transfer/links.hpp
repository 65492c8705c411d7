#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "config/settings.hpp"
#include "hoist/checkpoint.hpp"
#include "memory/host_pool.hpp"
#include "transfer/gauge.hpp"
#include "transfer/measure.hpp"
#include "transfer/port.hpp"

namespace hoist::transfer {

/// The memory spaces of a runtime and the links between them. Any thread may use it.
class Links {
 public:
  Links(const config::Settings& settings, std::shared_ptr<memory::HostPool> host_pool);

  void attach(const std::shared_ptr<memory::DevicePool>& pool, unsigned streams);
  /// Throws ErrorCode::invalid_argument for a device of another runtime.
  [[nodiscard]] Port& port(const backend::Device& device) const;

  [[nodiscard]] Gauge& host_copy() { return gauges_.passing("host copy", host_guess); }
  [[nodiscard]] Gauge& reading(const Checkpoint& checkpoint, Caching caching);

  // These measure on first need, and so may block.
  Link measured(Port& port, Direction direction, std::uint64_t room = UINT64_MAX);
  Link measured_host_copy();
  Link measured(const Checkpoint& checkpoint, Caching caching);

  void save() { gauges_.save(); }

 private:
  static constexpr Link host_guess{{}, 8e9};

  std::map<std::string, config::BackendOptions, std::less<>> options_;
  std::shared_ptr<memory::HostPool> host_pool_;
  Gauges gauges_;

  mutable std::mutex mutex_;  // guards ports_
  std::map<const backend::Device*, std::unique_ptr<Port>> ports_;
};

}  // namespace hoist::transfer
