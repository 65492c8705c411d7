// One model on several devices. Runtime::load_split makes one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/export.hpp"
#include "hoist/model.hpp"
#include "hoist/operation.hpp"
#include "hoist/stages.hpp"
#include "hoist/tensor.hpp"
#include "hoist/view.hpp"

namespace hoist {

namespace shard {
class Ensemble;
}

enum class Split : std::uint8_t {
  /// `data` if there are several micro-batches, every device holds the whole model and that is no
  /// slower, and else `pipeline`. The same kernels serve both.
  automatic,
  pipeline,  ///< each device has a run of the pass's steps
  data,      ///< each has the whole model, and takes some of the micro-batches
  tensor,    ///< each has some output features of every matrix
};

/// The enumerator's own name; "auto" for Split::automatic.
HOIST_API std::string_view name_of(Split split) noexcept;
/// The reverse. Throws ErrorCode::invalid_argument.
HOIST_API Split parse_split(std::string_view name);

/// A step is one entry of ModelOptions::order.
struct SplitOptions {
  std::optional<Split> split{};   ///< by default, the config's
  std::size_t micro_batches = 1;  ///< how many micro-batches a run usually has
  /// The most that a micro-batch takes into or out of a stage. Each device gives four times as much
  /// of its budget to the buffers, which in a tensor split are the application's to allocate.
  std::uint64_t activation_bytes = 0;
  /// For each device, how long a whole pass would take on it: see `time_kernels`. By default,
  /// ModelOptions::compute_time for all.
  std::vector<Seconds> compute_times{};
  /// For each device, the most that the model may reserve. By default, ModelOptions::memory.
  std::vector<std::uint64_t> memory{};
  /// For each step, its part of that time, relative to the others. By default, its bytes.
  std::vector<double> work{};
  /// A pipeline's steps for each device, in place of the planner's. They follow one another, and
  /// may leave the start or the end of the pass to other processes.
  std::vector<Interval> cut{};
  /// For Split::tensor, the dimension of a weight's output features where it is not the first, or
  /// nothing to keep the weight whole. A bias is cut like its weight, and other vectors stay whole.
  std::map<std::string, std::optional<std::size_t>, std::less<>> output_dimensions{};
};

/// A [models.NAME] of the config with its files opened, as Runtime::load_split takes it.
struct NamedSplit {
  Checkpoint checkpoint;
  std::vector<Device> devices;  ///< never empty
  ModelOptions options;
  SplitOptions split;
};

struct SplitPlan {
  Split split = Split::pipeline;  ///< never `automatic`
  std::string reason;
  std::uint64_t model_bytes = 0;   ///< counting once what several devices hold
  std::vector<std::string> order;  ///< the group of each step
  /// Each has an entry for each device. One that is left out has no steps, and an empty plan.
  std::vector<StagePlan> stages;
  std::vector<Plan> plans;
  Seconds predicted{};  ///< a run of SplitOptions::micro_batches, after the first
  Seconds bound{};      ///< no policy beats this with these shares
};

/// A device's share of the model, which streams by itself if it does not fit.
struct Stage {
  std::size_t index = 0;  ///< in SplitModel::stages
  Model model;
  Interval steps{};
  std::vector<std::string> order{};  ///< the groups of those steps
};

/// One micro-batch at one stage.
struct Turn {
  std::size_t micro_batch = 0;
  Stage stage;
  Stream stream;  ///< of the stage's device. Work queued there finds the input complete
  Buffer input;   ///< what the stage before wrote, or `feed`. It may be overwritten
  Buffer output;  ///< for the next stage, or `drain`
};

struct RunOptions {
  /// Starts to move a micro-batch, with an operation that declares the buffer, as a copy does.
  using Move = std::function<Operation(std::size_t micro_batch, const Buffer& buffer)>;

  std::size_t micro_batches = 1;
  std::optional<std::uint64_t> activation_bytes{};  ///< if less than was declared at loading
  Move feed{};                                      ///< into the first stage's input
  Move drain{};                                     ///< out of the last stage's output
};

/// Copies name the same model, and any thread may use it.
class HOIST_API SplitModel {
 public:
  /// In the order of the devices, without those that are left out.
  [[nodiscard]] std::span<const Stage> stages() const noexcept;
  /// The cut never changes, but each device's own plan is the one in force.
  [[nodiscard]] SplitPlan plan() const;

  /// Takes micro-batches through a pipeline, or deals them to replicas, and returns when all are
  /// through. `issue` leases a stage's groups and queues its kernels, on a thread of that device:
  /// stages are in it at once, but each takes its micro-batches in order. `feed` and `drain` are
  /// called in order on this thread. After an error no more is started, and it is thrown once
  /// nothing of the run is left. Runs take turns.
  void run(const std::function<void(const Turn&)>& issue, const RunOptions& options = {}) const;

  // With Split::tensor every stage takes part in each product, so the application drives them.

  /// The output features of a tensor that each stage has. There are none if each has all of it.
  [[nodiscard]] std::span<const Interval> features_of(std::string_view tensor) const;
  /// Joins each stage's result for a matrix, along the last dimension, into each of `wholes`. It
  /// goes after what the stages' compute streams hold now.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it runs whether or not its handle is kept
  Operation gather(const std::vector<Tensor>& results, const std::vector<TensorView>& wholes) const;

 private:
  friend struct Access;
  explicit SplitModel(std::shared_ptr<shard::Ensemble> ensemble) noexcept
      : ensemble_(std::move(ensemble)) {}
  std::shared_ptr<shard::Ensemble> ensemble_;
};

/// Stages exchange what they compute, so all need one dtype. Of the devices' own choices (see
/// Runtime::choose), it is the one that they share, or f32 if they differ.
[[nodiscard]] HOIST_API std::optional<DType> common_dtype(
    std::span<const std::optional<DType>> choices) noexcept;

/// How long the work that `queue` puts on the device's compute stream takes. It is called four
/// times, and the best of the last three counts.
[[nodiscard]] HOIST_API Seconds time_kernels(const Device& device,
                                             const std::function<void(const Stream&)>& queue);

}  // namespace hoist
