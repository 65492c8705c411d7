#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "backend/device.hpp"
#include "hoist/operation.hpp"
#include "schedule/scheduler.hpp"

namespace hoist::transfer {

/// The piece of a transfer that a step works on.
struct Chunk {
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  /// Its staging memory on the source's side and on the target's: the same unless the route
  /// recopies, and null if it is not staged.
  std::byte* first_stage = nullptr;
  std::byte* last_stage = nullptr;
};

struct Step {
  /// The device whose transfer stream takes the step; null for a host thread.
  const backend::Device* device = nullptr;
  std::function<void(const Chunk&, const schedule::Site*)> run;
  /// Whether it touches an end of the transfer that dependencies guard. Reading a file does not.
  bool guarded = true;
};

/// A transfer as steps that each chunk passes in turn. Different chunks are at different steps at
/// once, which is how reading, converting and copying overlap.
struct Pipeline {
  std::uint64_t bytes = 0;
  std::uint64_t chunk_bytes = 0;
  std::vector<Step> steps;
};

/// A pipeline under way. The transfer counts as issued once its Feed is gone.
class Feed {
 public:
  Feed(std::shared_ptr<const Pipeline> pipeline, std::shared_ptr<schedule::Composite> whole,
       std::vector<Operation> after);

  [[nodiscard]] const schedule::Composite& whole() const noexcept { return *whole_; }
  [[nodiscard]] bool exhausted() const;

  /// Submits the next chunk, whose steps keep `slot` until they have all ended. A failure goes to
  /// the transfer's operation.
  void submit_next(std::byte* first_stage = nullptr, std::byte* last_stage = nullptr,
                   const std::shared_ptr<const void>& slot = nullptr) noexcept;

 private:
  std::shared_ptr<const Pipeline> pipeline_;
  std::shared_ptr<schedule::Composite> whole_;
  std::vector<Operation> after_;
  std::uint64_t offset_ = 0;
};

}  // namespace hoist::transfer
