#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "backend/tracer.hpp"
#include "hoist/operation.hpp"
#include "schedule/scheduler.hpp"
#include "transfer/issuer.hpp"
#include "transfer/port.hpp"

namespace hoist::transfer {

/// The piece of a transfer that a step works on, in the pipeline's units.
struct Chunk {
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  /// Its staging memory on the source's side and on the target's: the same unless the two cannot
  /// share it, and null if the route is not staged.
  std::byte* first_stage = nullptr;
  std::byte* last_stage = nullptr;
};

/// Steps refer to memory without owning it. The transfer's own operation does that, so that the
/// memory is let go by the time it has ended.
struct Step {
  Port* port = nullptr;  ///< whose transfer stream takes it; null for a host thread
  std::function<void(const Chunk&, Issuer*)> run;
  Gauge* gauge = nullptr;  ///< the link that its time says something about, if any
  std::uint64_t bytes_per_unit = 1;
  /// Whether it touches an end of the transfer that dependencies guard. Reading a file does not.
  bool guarded = true;
  Activity activity = Activity::copy;
  const trace::Subject* subject = &trace::nothing;
};

/// A range of units (bytes or elements) as steps that each chunk passes in turn. Different chunks
/// are at different steps at once, which is how reading, converting and copying overlap.
struct Pipeline {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t chunk = 0;
  std::vector<Step> steps;
  /// Between which devices it needs staging memory. Null is the host, and both null is none.
  const backend::Device* stage_from = nullptr;
  const backend::Device* stage_to = nullptr;
  /// If it is so small that it may share a slot with others, the bytes that it needs there, and the
  /// bytes that all may have together.
  std::uint64_t batched_bytes = 0;
  std::uint64_t batch_limit = 0;
  // Set when it is started.
  backend::Tracer* tracer = nullptr;
  backend::validation::Validator* validator = nullptr;

  [[nodiscard]] bool is_staged() const noexcept {
    return stage_from != nullptr || stage_to != nullptr;
  }
};

using PipelinePtr = std::shared_ptr<const Pipeline>;

/// Gives a pipeline of one step and one chunk to the scheduler, which holds `kept` until its end.
Operation submit_whole(schedule::Scheduler& scheduler, PipelinePtr pipeline,
                       std::shared_ptr<const void> kept, const OperationOptions& options);

/// Staging memory that is held for as long as a copy of this lives.
struct Slot {
  std::byte* first_stage = nullptr;
  std::byte* last_stage = nullptr;
  std::shared_ptr<const void> hold{};
};

/// A pipeline under way. The transfer counts as issued once its Feeds are gone.
class Feed {
 public:
  Feed(PipelinePtr pipeline, std::shared_ptr<schedule::Composite> whole);

  [[nodiscard]] const Pipeline& pipeline() const noexcept { return *pipeline_; }
  [[nodiscard]] const schedule::Composite& whole() const noexcept { return *whole_; }
  [[nodiscard]] bool exhausted() const;
  /// Whether a dependency is still under way, so that its chunks would wait in their slots.
  [[nodiscard]] bool is_held_back() const;
  /// Whether it is small, and waits for nothing, so that it cannot hold up or fail a batch.
  [[nodiscard]] bool is_batchable() const;

  /// Submits the next chunk, whose steps hold the slot until they have all ended. Batchable feeds
  /// with the same steps can go along. A failure goes to the transfers' operations.
  void submit_next(const Slot& slot = {}, std::span<const Feed> along = {}) noexcept;

 private:
  PipelinePtr pipeline_;
  std::shared_ptr<schedule::Composite> whole_;
  std::uint64_t next_;
};

}  // namespace hoist::transfer
