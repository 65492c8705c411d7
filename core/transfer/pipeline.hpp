#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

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

  [[nodiscard]] bool is_staged() const noexcept {
    return stage_from != nullptr || stage_to != nullptr;
  }
};

using PipelinePtr = std::shared_ptr<const Pipeline>;

/// Gives one step of one chunk to the scheduler, which holds `kept` until it has ended.
Operation submit_step(schedule::Scheduler& scheduler, const PipelinePtr& pipeline, const Step& step,
                      const Chunk& chunk, std::shared_ptr<const void> kept,
                      const OperationOptions& options, schedule::Composite* whole = nullptr);

/// A pipeline under way. The transfer counts as issued once its Feeds are gone.
class Feed {
 public:
  Feed(PipelinePtr pipeline, std::shared_ptr<schedule::Composite> whole);

  [[nodiscard]] const schedule::Composite& whole() const noexcept { return *whole_; }
  [[nodiscard]] bool exhausted() const;

  /// Submits the next chunk, whose steps keep `slot` until they have all ended. A failure goes to
  /// the transfer's operation.
  void submit_next(std::byte* first_stage = nullptr, std::byte* last_stage = nullptr,
                   const std::shared_ptr<const void>& slot = nullptr) noexcept;

 private:
  PipelinePtr pipeline_;
  std::shared_ptr<schedule::Composite> whole_;
  std::uint64_t next_;
};

}  // namespace hoist::transfer
