// One model on the devices of several processes, under mpirun. This is the library hoist::mpi.
#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/export.hpp"
#include "hoist/runtime.hpp"
#include "hoist/split.hpp"

namespace hoist::mpi {

class Job;

struct JobOptions {
  MPI_Comm communicator = MPI_COMM_WORLD;  ///< Hoist uses a duplicate
  /// How long a failure waits for every rank to leave the job, before its message goes to standard
  /// error and MPI_Abort ends them all.
  Seconds patience{10};
};

/// Whether a launcher such as mpirun has started this process.
[[nodiscard]] HOIST_API bool is_launched() noexcept;

/// Every rank calls this with its own runtime, and it returns when `body` has on all of them.
///
/// If a body throws, or a message fails or can no longer be matched, then what waits for a message
/// fails on every rank, and so does this, with an Error such as "rank 1: ...".
///
/// It initialises and finalises MPI, unless the application has initialised it; that must then be
/// with MPI_THREAD_MULTIPLE, or this throws ErrorCode::unsupported on every rank.
HOIST_API void run(const Runtime& runtime, const std::function<void(const Job&)>& body,
                   const JobOptions& options = {});

/// A device's part in a pipeline over all ranks.
struct RankedStage {
  int rank = 0;
  StagePlan plan;
};

/// What one rank has of a model.
struct Portion {
  /// One for every device of the job, in the order of the ranks. It is the same on each.
  std::vector<RankedStage> stages;
  std::uint64_t model_bytes = 0;      ///< of the whole model
  std::optional<SplitModel> model{};  ///< empty if all of this rank's devices are left out
  std::optional<int> previous{};      ///< the ranks with the steps before and after its own
  std::optional<int> next{};
  int first = 0;  ///< the ranks with the first step and the last
  int last = 0;
};

/// A rank's view of the job, for as long as `run` lasts. Any thread may use it. Every rank must
/// call the collective members, in the same order.
class HOIST_API Job {
 public:
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  [[nodiscard]] int rank() const noexcept;
  [[nodiscard]] int ranks() const noexcept;

  // NOLINTBEGIN(modernize-use-nodiscard): an operation runs whether or not its handle is kept.

  /// The n-th send to a rank meets that rank's n-th receive from this one, whichever is ready
  /// first, and they must have the same size, below 2 GiB. Both go behind other uses of their
  /// memory as a copy does, and pass through host memory near `device`. A send ends once it has
  /// been received, but its source is free sooner. One that fails or is cancelled fails the job,
  /// and may read its source until `run` returns.
  Operation send(const Device& device, const TensorView& from, int to,
                 const OperationOptions& options = {}) const;
  Operation receive(const Device& device, const TensorView& to, int from,
                    const OperationOptions& options = {}) const;

  // NOLINTEND(modernize-use-nodiscard)

  /// Collective. Returns what each rank gave. It is for a few bytes, and blocks.
  [[nodiscard]] std::vector<std::string> exchange(std::string_view mine) const;

  /// Collective. Of the devices that this rank could use, those that it should: the ranks of one
  /// machine share them out. Where several must use one device, each gets an equal part of its
  /// budget, until the job ends or this is called again.
  [[nodiscard]] std::vector<Device> share_out(const std::vector<Device>& candidates) const;

  /// Collective. Fails the job with ErrorCode::bad_file, naming a tensor, unless every checkpoint
  /// has rank 0's names, dtypes and shapes, and its bytes in three short samples of each tensor.
  void require_same(const Checkpoint& checkpoint) const;

  /// Collective. After `require_same`, cuts a pipeline over all ranks' devices, and loads this
  /// rank's stages alone. `split.compute_times` is for these devices, and `split.cut` for all.
  /// An automatic dtype is the same on every rank.
  [[nodiscard]] Portion load(const Checkpoint& checkpoint, const std::vector<Device>& devices,
                             const ModelOptions& options = {},
                             const SplitOptions& split = {}) const;

  /// SplitModel::run, with activations coming from the previous rank and going to the next, so that
  /// only the first rank calls `options.feed`, and only the last `options.drain`. Every rank that
  /// has a model must call it with the same number and size of micro-batches.
  void run(const Portion& portion, const std::function<void(const Turn&)>& issue,
           RunOptions options = {}) const;

 private:
  friend void run(const Runtime&, const std::function<void(const Job&)>&, const JobOptions&);
  struct HOIST_LOCAL State;
  HOIST_LOCAL explicit Job(std::unique_ptr<State> state) noexcept;
  std::unique_ptr<State> state_;
};

}  // namespace hoist::mpi
