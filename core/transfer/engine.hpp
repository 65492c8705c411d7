#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/tracer.hpp"
#include "base/fork.hpp"
#include "config/settings.hpp"
#include "hoist/buffer.hpp"
#include "hoist/operation.hpp"
#include "hoist/route.hpp"
#include "hoist/view.hpp"
#include "memory/host_pool.hpp"
#include "schedule/scheduler.hpp"
#include "transfer/image.hpp"
#include "transfer/links.hpp"
#include "transfer/staging.hpp"
#include "transfer/survey.hpp"

namespace hoist::transfer {

/// Device memory in which chunks wait to be converted. Each transfer stream has its own share, so
/// the stream's order keeps one chunk from overwriting another.
struct Scratch {
  Buffer buffer;
  std::uint64_t share = 0;  ///< bytes for each transfer stream
};

inline TensorView bytes_view(const auto& memory, std::uint64_t bytes) {
  return {memory, DType::u8, {bytes}};
}

/// With the order that a copy's memory implies. `to` is null if it is only read.
OperationOptions ordered(OperationOptions options, const TensorView& from, const TensorView* to);

/// Carries transfers out: chooses the route, and gives its chunks to the scheduler. Each transfer
/// is one operation, which keeps its buffers alive.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  Engine(std::shared_ptr<schedule::Scheduler> scheduler,
         std::shared_ptr<memory::HostPool> host_pool, const config::Settings& settings,
         const backend::Environment& environment);

  [[nodiscard]] schedule::Scheduler& scheduler() const noexcept { return *scheduler_; }
  [[nodiscard]] Links& links() noexcept { return links_; }
  [[nodiscard]] backend::Tracer& tracer() noexcept { return tracer_; }
  [[nodiscard]] std::uint64_t chunk_bytes() const noexcept { return settings_.chunk; }

  // Loads neither block nor allocate on the calling thread, so they may be started under a lock.

  /// Fills `to` with as much of the image as it has room for. Sources that are pinned for the
  /// device are not staged.
  Operation load(const std::shared_ptr<const Image>& image, const Buffer& to,
                 const OperationOptions& options, Caching caching = Caching::keep);
  /// The same on host threads. `to` must stay valid until the operation has ended: give its owner
  /// to Image::keep, or to an operation that comes after.
  Operation load(const std::shared_ptr<const Image>& image, std::span<std::byte> to,
                 const OperationOptions& options, Caching caching = Caching::keep);
  /// Sends `wire`, and has the device widen it into `held`, which has the same tensors.
  Operation load_narrow(const std::shared_ptr<const Image>& wire,
                        const std::shared_ptr<const Image>& held, const Scratch& scratch,
                        const Buffer& to, const OperationOptions& options,
                        Caching caching = Caching::keep);
  /// Raises a transfer's priority, and gives it staging memory at once if that is enough.
  void hurry(const Operation& transfer, std::uint8_t priority);

  /// From pinned host memory to the device. Measures on first need, with at most `room` bytes of
  /// the device, unless the device knows its bandwidth exactly.
  Link link(const backend::Device& device, std::uint64_t room = UINT64_MAX);
  /// One thread reading the checkpoint into host memory. Measures on first need.
  Link link(const Checkpoint& checkpoint, Caching caching = Caching::keep);
  /// The same links as recent transfers have found them. These never block.
  Link estimate(const backend::Device& device);
  Link estimate(const Checkpoint& checkpoint, Caching caching = Caching::keep);

  // Copies may block while they test or measure a link that their route depends on.

  Operation copy(const TensorView& from, const TensorView& to, const OperationOptions& options);

  /// One end of a route whose memory does not exist. Both pointers are null for host memory.
  struct Spot {
    const backend::Device* device = nullptr;
    const Stored* file = nullptr;
    bool is_pinned = false;
    DType dtype = DType::u8;

    bool operator==(const Spot&) const = default;
  };
  /// These measure all the links of the route.
  Route route(const TensorView& from, const TensorView& to);
  Route route(const Spot& from, const Spot& to, std::uint64_t elements);
  /// For bytes as they are. It measures the links only if there are enough to be worth that.
  Seconds predict(const Spot& from, const Spot& to, std::uint64_t bytes);
  /// By what is known now. `from` is null for the host.
  Seconds move_cost(const backend::Device* from, const backend::Device& to, std::uint64_t bytes);

  /// Saves what was learnt of the links, and gives up the staging memory and with it the devices.
  /// If one is stuck, the engine stays for good, since a call to that device may yet return to it.
  void close();

 private:
  using Kept = std::vector<std::shared_ptr<const void>>;
  /// Queues the part of an image that lies at `from`, on the host.
  using Upload = std::function<void(Issuer&, const Chunk&, Address from)>;

  // load.cpp
  Step fill_step(const Image& image, Caching caching, std::byte* to);
  std::vector<Pipeline> uploads(const Image& image, std::uint64_t bytes, Caching caching,
                                const Step& model, const Upload& upload, std::uint64_t most,
                                Kept& kept);

  // copy.cpp
  struct Job;
  Survey survey(const Spot& from, const Spot& to, std::uint64_t elements);
  Survey survey(Job& job);
  std::optional<Pipeline> build(Job& job, Survey& survey, const Way& way);

  // engine.cpp
  /// Null if the device has no room. The copies that convert on it at one time share it.
  std::shared_ptr<const Scratch> scratch_for(const Port& port);
  /// The pipelines all end on the same device, or all on the host.
  Operation start(std::vector<Pipeline> pipelines, Kept kept, const OperationOptions& options);
  std::shared_ptr<Staging> staging_for(const Pipeline& pipeline);

  std::shared_ptr<schedule::Scheduler> scheduler_;
  std::shared_ptr<memory::HostPool> host_pool_;
  config::TransferSettings settings_;
  Simd simd_;
  unsigned threads_;
  backend::Tracer tracer_;
  std::shared_ptr<backend::validation::Validator> validator_;
  Links links_;
  Birthplace birthplace_;

  std::timed_mutex allocating_;  // lets one thread make a staging that several want
  std::mutex mutex_;             // guards all below
  std::map<const Port*, std::weak_ptr<const Scratch>> scratches_;
  std::map<std::pair<const backend::Device*, const backend::Device*>, std::shared_ptr<Staging>>
      stagings_;
};

}  // namespace hoist::transfer
