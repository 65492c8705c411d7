#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "backend/timestamp.hpp"
#include "base/cache_file.hpp"
#include "hoist/kernel_library.hpp"
#include "hoist/plugin/tuner.hpp"

namespace hoist::ops {

/// Launches kernels with their best tilings, which it finds by timing those same launches.
class TunedLauncher {
 public:
  /// A kernel on one device.
  struct Target {
    Kernel kernel;
    std::span<const Tiling> tilings;
    std::string identity;  ///< changes with the kernel's code, its tilings and the device's model
  };

  /// Winners are kept in `file`, unless that is empty.
  TunedLauncher(std::filesystem::path file, const Log& log);

  void launch(const Stream& stream, const Target& target, const KernelCall& call);
  Tiling tune(const Stream& stream, const Target& target, const KernelCall& call);
  [[nodiscard]] std::optional<Tiling> winner(const Target& target, const Extent& size);
  [[nodiscard]] std::uint64_t trials() const noexcept { return trials_; }

 private:
  /// A timed launch that its stream may not have finished.
  struct Trial {
    std::string key;
    std::size_t candidate;
    double elements;
    std::shared_ptr<const backend::Timestamp> start;
    std::shared_ptr<const backend::Timestamp> end;
  };

  /// Returns the candidate that was launched: `first`, or the next that the device accepts.
  std::size_t launch_from(std::size_t first, const Stream& stream, const Target& target,
                          const KernelCall& call);
  /// Returns false, having launched nothing, if the stream cannot be timed.
  bool launch_trial(std::size_t candidate, const Stream& stream, const Target& target,
                    const KernelCall& call);
  void report_finished();

  CacheFile winners_;
  plugin::Tuner tuner_;
  std::atomic<std::uint64_t> trials_{0};
  std::mutex mutex_;  // guards pending_
  std::list<Trial> pending_;
};

}  // namespace hoist::ops
