#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "base/log.hpp"
#include "config/settings.hpp"
#include "hoist/checkpoint.hpp"
#include "memory/host_pool.hpp"
#include "transfer/gauge.hpp"
#include "transfer/port.hpp"
#include "transfer/route.hpp"
#include "transfer/stored.hpp"

namespace hoist::transfer {

/// What lies at one end of a route, as far as its links go.
struct Terminus {
  Port* port = nullptr;  ///< null unless only the device can reach the memory
  const Stored* file = nullptr;
  DType dtype = DType::u8;
};

/// The memory spaces of a runtime and the links between them. Any thread may use it.
class Links {
 public:
  Links(const config::Settings& settings, std::shared_ptr<memory::HostPool> host_pool,
        const backend::Environment& environment);

  void attach(const std::shared_ptr<memory::DevicePool>& pool, unsigned streams);
  /// Throws ErrorCode::invalid_argument for a device of another runtime.
  [[nodiscard]] Port& port(const backend::Device& device) const;

  [[nodiscard]] bool has_stuck_device() const;

  [[nodiscard]] Gauge& gauge(Hop hop, const Terminus& from, const Terminus& to);
  [[nodiscard]] Gauge& reading(const std::filesystem::path& file, Caching caching);

  // These measure or test on first need, and so may block.

  /// An upload takes at most `room` bytes of the device for it.
  Link measured(Hop hop, const Terminus& from, const Terminus& to, std::uint64_t room = UINT64_MAX);
  Link measured(const Checkpoint& checkpoint, Caching caching);
  /// The verdict is not kept for other processes, since a reboot can change it.
  Peering peering(const Port& from, const Port& to);

  void save() { gauges_.save(); }

 private:
  std::optional<Link> measure(Hop hop, const Terminus& from, const Terminus& to,
                              std::uint64_t room);
  Peering test_peering(const Port& from, const Port& to) const;

  std::map<std::string, config::BackendOptions, std::less<>> options_;
  Simd simd_;
  unsigned threads_;
  std::string host_name_;  // in the cache
  std::shared_ptr<memory::HostPool> host_pool_;
  Log log_;
  Gauges gauges_;

  std::mutex peering_mutex_;  // guards peerings_
  std::map<std::pair<const Port*, const Port*>, Peering> peerings_;

  mutable std::mutex mutex_;  // guards ports_
  std::map<const backend::Device*, std::unique_ptr<Port>> ports_;
};

}  // namespace hoist::transfer
