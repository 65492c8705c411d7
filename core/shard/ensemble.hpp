#pragma once

#include <mutex>
#include <vector>

#include "shard/proposal.hpp"
#include "shard/relay.hpp"

namespace hoist::shard {

/// A model that is loaded on several devices. This is what the application's handles name.
class Ensemble {
 public:
  /// If it throws, every device has what it had.
  explicit Ensemble(const Request& request);

  [[nodiscard]] std::span<const Stage> stages() const noexcept { return stages_; }
  [[nodiscard]] SplitPlan plan() const;
  void run(const std::function<void(const Turn&)>& issue, const RunOptions& options);

  /// These throw unless it is a tensor split.
  [[nodiscard]] const Features& features() const;
  [[nodiscard]] Operation gather(const std::vector<Tensor>& results,
                                 const std::vector<TensorView>& wholes) const;

 private:
  void share_one_reading();
  void add_station(const Seat& seat, std::shared_ptr<residency::Clone> clone, Interval steps);

  const residency::HostFacilities host_;
  const std::uint64_t activation_bytes_;
  const std::size_t batches_;
  memory::Budget::Receipt reading_;  // of host.weights, for the copy that replicas share
  Proposal proposal_;
  std::vector<Stage> stages_;
  std::vector<Station> stations_;
  std::mutex run_mutex_;  // guards the stations' buffers
};

}  // namespace hoist::shard
