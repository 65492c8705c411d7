// What the backends of real accelerators share: the groups that kernels.h implements, the tuning of
// those kernels, and strided copies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/event_timeline.hpp"
#include "hoist/plugin/groups.hpp"
#include "hoist/plugin/host.hpp"
#include "hoist/plugin/tuner.hpp"

namespace hoist::common {

class Kernel : public plugin::Kernel {
 public:
  /// The most items that a group may have along x.
  [[nodiscard]] virtual std::uint64_t largest_group() const noexcept = 0;

  /// Launches groups along x alone.
  void launch_line(plugin::Stream& stream, std::uint32_t groups, std::uint32_t group_size,
                   std::span<const hoist_argument> arguments);
};

template <class Value>
hoist_argument by_value(const Value& value) {
  return {{}, &value, sizeof value};
}

/// The module of kernels.h, built at its first use.
class OwnModule {
 public:
  /// Makes a module whose kernels are common::Kernel.
  using Build = std::function<std::unique_ptr<plugin::Module>()>;

  explicit OwnModule(Build build) : build_(std::move(build)) {}

  /// Throws HOIST_UNSUPPORTED, with the driver's words, if this device cannot run it.
  Kernel& find(const char* name);

 private:
  const Build build_;
  std::mutex mutex_;  // guards the rest
  std::unique_ptr<plugin::Module> module_;
  std::optional<plugin::Error> refusal_;  // a build that failed would fail again, as slowly
};

class Stream : public plugin::EventTimeline {
 public:
  /// One call to the driver's own strided copy. Each row has room for its whole pitch, and all take
  /// under 2 GiB. If these throw without having queued anything, the rows go one by one instead.
  virtual void rectangle_to_device(hoist_place to, const void* from, hoist_rows rows) = 0;
  virtual void rectangle_to_host(void* to, hoist_place from, hoist_rows rows) = 0;
  virtual void rectangle_on_device(hoist_place to, hoist_place from, hoist_rows rows) = 0;

 private:
  friend class Device;

  /// A timed launch. It is kept here because its timestamps must outlast the stream's work.
  struct Trial {
    std::string key;
    std::size_t candidate = 0;
    std::uint64_t items = 0;
    std::unique_ptr<plugin::Timestamp> start{};
    std::unique_ptr<plugin::Timestamp> end{};
    std::uint64_t tick = UINT64_MAX;  ///< behind both timestamps
  };

  std::mutex trials_mutex_;  // guards trials_; taken before any other lock
  std::deque<Trial> trials_;
};

/// Its streams are common::Stream.
///
/// Large launches take turns among a few shapes, between timestamps, until the fastest is known for
/// their kind and size. The host keeps the winner. So tuning adds no launch, and never waits.
class Device : public plugin::Device,
               public plugin::Timing,
               public plugin::Convert,
               public plugin::Decode,
               public plugin::LowRank,
               public plugin::Strided {
 public:
  Device(const plugin::Host& host, const hoist_device_info& info);

  void prepare_conversion(hoist_dtype to, hoist_dtype from) final;
  void convert(plugin::Stream& stream, const hoist_conversion& conversion) final;
  void prepare_decoding(std::string_view layout, hoist_dtype to) final;
  void decode(plugin::Stream& stream, const hoist_decoding& decoding) final;
  void prepare_low_rank(hoist_dtype dtype) final;
  void add_low_rank(plugin::Stream& stream, const hoist_low_rank& update) final;

  void rows_to_device(plugin::Stream& stream, hoist_place to, const void* from,
                      hoist_rows rows) final;
  void rows_to_host(plugin::Stream& stream, void* to, hoist_place from, hoist_rows rows) final;
  void rows_on_device(plugin::Stream& stream, hoist_place to, hoist_place from,
                      hoist_rows rows) final;

 private:
  struct Launch;

  /// The derived class holds it, so that it goes before the context that it was built in.
  virtual OwnModule& own_module() noexcept = 0;

  void run(plugin::Stream& stream, const Launch& launch);
  void run_trial(Stream& stream, const Launch& launch, const std::string& key,
                 std::size_t candidate);
  void report_trials(Stream& stream);

  const std::string model_;  // devices of one model share their winners
  plugin::Tuner tuner_;
};

}  // namespace hoist::common
