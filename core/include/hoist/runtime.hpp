#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/checkpoint.hpp"
#include "hoist/completion.hpp"
#include "hoist/config.hpp"
#include "hoist/device.hpp"
#include "hoist/dispatch.hpp"
#include "hoist/export.hpp"
#include "hoist/kernel_library.hpp"
#include "hoist/layout.hpp"
#include "hoist/log.hpp"
#include "hoist/metrics.hpp"
#include "hoist/model.hpp"
#include "hoist/operation.hpp"
#include "hoist/policy.hpp"
#include "hoist/queue.hpp"
#include "hoist/route.hpp"
#include "hoist/shard.hpp"
#include "hoist/split.hpp"
#include "hoist/tensor.hpp"
#include "hoist/trace.hpp"
#include "hoist/view.hpp"

namespace hoist {

/// The object that an application holds. Runtimes are independent of one another, and any thread
/// may use one. Destroying it cancels what has not started and waits for the rest. Its devices,
/// models and buffers may be destroyed later, but take no more work.
class HOIST_API Runtime {
 public:
  explicit Runtime(const Config& config = Config::from_environment(), LogSink sink = {});
  /// With the host's own policy, which the config's tables extend.
  Runtime(const Config& config, const Policy& policy, LogSink sink = {});
  Runtime(Runtime&& other) noexcept;
  Runtime& operator=(Runtime&& other) noexcept;
  ~Runtime();

  /// Calls back as the last step of destruction, when all of its work has ended. That is in the
  /// destructor, unless a function that Hoist runs destroys it: then a new thread does the waiting.
  /// What the callback throws is dropped.
  void on_destroyed(std::function<void()> callback) const;

  /// The settings in force.
  [[nodiscard]] Config config() const;
  /// Takes over budgets, priorities, the log's level and, for later loads, the models, while
  /// leases go on. A lower budget evicts weights, and waits up to ten seconds for leases that are
  /// in its way. If it cannot be met, this throws ErrorCode::budget_too_small and no setting
  /// changes.
  // NOLINTNEXTLINE(modernize-use-nodiscard): what needs a restart is logged too
  Reload reload(const Config& config) const;
  /// The same with `config().reread()`, so a bad file throws ConfigError.
  Reload reload() const;  // NOLINT(modernize-use-nodiscard)

  /// Every plugin found, and every device that they have, best first. Both start all backends.
  [[nodiscard]] std::vector<PluginInfo> plugins() const;
  [[nodiscard]] std::vector<Device> devices() const;
  /// The devices to place work on: one GPU that two backends see is here once, under the preferred
  /// one, and software, simulated and disabled devices are left out.
  [[nodiscard]] std::vector<Device> distinct_devices() const;
  /// Loads one more plugin, under the same rules as those found at the start. Throws
  /// ErrorCode::bad_file if it is rejected.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is called for its effect
  PluginInfo add_plugin(const std::filesystem::path& file) const;
  /// "cuda:1", "cuda:UUID", "cuda" for index 0, or "auto" for the best. Starts that backend alone.
  /// Throws ErrorCode::not_found, with the reason.
  [[nodiscard]] Device device(std::string_view id) const;
  /// The first device of the first backend in `plugins.prefer` that has one. A software device
  /// is the last resort, and a simulated one must be listed there. It stays the same
  /// unless it is lost.
  [[nodiscard]] Device best_device() const;
  /// Why, with each backend and device that it passed over.
  [[nodiscard]] std::string best_device_reason() const;
  /// The best device, or the CPU if the policy keeps such a model off that.
  [[nodiscard]] Device device_for(Role role) const;
  [[nodiscard]] HostMemoryStats host_memory() const;
  [[nodiscard]] Policy policy() const;

  /// Plans the model, evicts as much of others as it needs, and starts to move it. Throws
  /// ErrorCode::budget_too_small if not even its largest group fits, and then nothing has changed.
  [[nodiscard]] Model load(const Checkpoint& checkpoint, const Device& device,
                           const ModelOptions& options = {}) const;
  /// The same where the policy puts a model of `options.role`.
  [[nodiscard]] Model load(const Checkpoint& checkpoint, const ModelOptions& options = {}) const;
  /// Loads what `named` gives.
  [[nodiscard]] Model load(std::string_view name, const ModelOptions& options = {}) const;
  /// Opens the config's [models.NAME]. What that sets replaces what `options` say, but its patches
  /// are added, and its one device is left out if that is lost. Throws ErrorCode::not_found, with
  /// the names that there are.
  [[nodiscard]] NamedModel named(std::string_view name, const ModelOptions& options = {}) const;
  [[nodiscard]] std::vector<std::string> model_names() const;
  /// What `load` would choose now, on that device or else by role. Loads nothing.
  [[nodiscard]] ModelChoice choose(const Checkpoint& checkpoint,
                                   const std::optional<Device>& device,
                                   const ModelOptions& options = {}) const;
  /// What `load` would do. Moves only enough to measure the link.
  [[nodiscard]] Plan plan(const Checkpoint& checkpoint, const Device& device,
                          const ModelOptions& options = {}) const;
  /// About the least budget at which a pass is within 2% of `options.compute_time`. At most, that
  /// is the whole model.
  [[nodiscard]] std::uint64_t free_streaming_budget(const Checkpoint& checkpoint,
                                                    const Device& device,
                                                    const ModelOptions& options) const;
  /// Does for models that are about to run together what `load` does for one, without letting them
  /// evict each other. The operation ends when their resident weights have arrived.
  // NOLINTNEXTLINE(modernize-use-nodiscard): leases wait by themselves
  Operation prepare(const std::vector<Model>& models, const PrepareOptions& options = {}) const;
  /// Every model that lives, in the order of loading.
  [[nodiscard]] std::vector<ModelStats> models() const;
  /// Model::unload for each, also those marked to stay.
  void unload_all() const;

  /// Spreads a model over these devices, or if there are none over the config's. Throws
  /// ErrorCode::budget_too_small, before anything is allocated, if a share cannot fit.
  [[nodiscard]] SplitModel load_split(const Checkpoint& checkpoint,
                                      const std::vector<Device>& devices,
                                      const ModelOptions& options = {},
                                      const SplitOptions& split = {}) const;
  /// Loads what `named_split` gives.
  [[nodiscard]] SplitModel load_split(std::string_view name, const ModelOptions& options = {},
                                      const SplitOptions& split = {}) const;
  /// As `named`, with the devices and the split that the config states.
  [[nodiscard]] NamedSplit named_split(std::string_view name, const ModelOptions& options = {},
                                       const SplitOptions& split = {}) const;
  /// The config's split.devices, of which there may be none, and split.strategy.
  [[nodiscard]] std::vector<Device> split_devices() const;
  [[nodiscard]] Split split_strategy() const;
  /// What `load_split` would do. Moves only enough to measure the links.
  [[nodiscard]] SplitPlan plan_split(const Checkpoint& checkpoint,
                                     const std::vector<Device>& devices,
                                     const ModelOptions& options = {},
                                     const SplitOptions& split = {}) const;
  /// What `plan_stages` needs: the model as that device would hold it, and the devices, measured.
  [[nodiscard]] Workload workload(const Checkpoint& checkpoint, const Device& device,
                                  const ModelOptions& options = {},
                                  const SplitOptions& split = {}) const;
  [[nodiscard]] std::vector<DeviceCosts> costs(const Checkpoint& checkpoint,
                                               const std::vector<Device>& devices,
                                               const ModelOptions& options = {},
                                               const SplitOptions& split = {}) const;

  // NOLINTBEGIN(modernize-use-nodiscard): an operation runs whether or not its handle is kept.

  /// Runs a function on a host thread.
  Operation submit(std::function<void()> work, const OperationOptions& options = {}) const;
  /// Calls `issue` to queue work on the device's compute stream, behind its dependencies. The
  /// operation is done when that work is.
  Operation submit(const Device& device, std::function<void(const Stream&)> issue,
                   const OperationOptions& options = {}) const;
  /// The same on the device of a backend where it can start soonest, counting the time to move
  /// what it reads and writes.
  Operation submit(std::string_view backend,
                   std::function<void(const Device&, const Stream&)> issue,
                   const OperationOptions& options = {}) const;
  /// The same, and what it reads is brought to that device, and what it writes taken back.
  Operation submit(std::string_view backend,
                   std::function<void(const Device&, const Stream&, const LocalBuffers&)> issue,
                   const OperationOptions& options) const;
  /// Launches a kernel of `kernels()`, after building it on this thread if need be. Its buffers
  /// count as written, except those that the options declare.
  Operation submit(const Device& device, KernelCall call,
                   const OperationOptions& options = {}) const;
  /// For work that ends elsewhere, as a message does, and holds no thread meanwhile. `start` runs
  /// on a host thread, and the operation is under way until the Completion is called.
  Operation defer(std::function<void(Completion)> start,
                  const OperationOptions& options = {}) const;
  /// Ends when all of these have.
  Operation barrier(const std::vector<Operation>& after) const;
  /// Ends when the stream has finished what it holds now, so that others can depend on that.
  Operation record(const Stream& stream) const;

  /// Copies between ranges of equal size, by the best route. Host memory must stay valid until the
  /// operation has ended.
  Operation copy(std::span<const std::byte> from, const Buffer& to,
                 const OperationOptions& options = {}) const;
  Operation copy(const Buffer& from, std::span<std::byte> to,
                 const OperationOptions& options = {}) const;
  Operation copy(const Buffer& from, const Buffer& to, const OperationOptions& options = {}) const;
  /// The same between views of one shape, converting as `cast` does if their dtypes differ.
  Operation copy(const TensorView& from, const TensorView& to,
                 const OperationOptions& options = {}) const;
  /// Copies in place, scales too. Throws ErrorCode::invalid_argument if the two differ in layout,
  /// shape or parts. A tensor on the host must be kept until the operation has ended.
  Operation copy(const Tensor& from, const Tensor& to, const OperationOptions& options = {}) const;
  Operation copy(const QuantizedTensor& from, const QuantizedTensor& to,
                 const OperationOptions& options = {}) const;

  /// The reverse of `split`, into a tensor of the whole shape that is stored as the pieces are.
  Operation gather(const Sharded<Tensor>& from, const TensorView& to,
                   const OperationOptions& options = {}) const;
  Operation gather(const Sharded<QuantizedTensor>& from, const QuantizedTensor& to,
                   const OperationOptions& options = {}) const;

  /// With `scheduler.manual`, runs or issues the most urgent function that is ready, on this
  /// thread. Returns false if there is none.
  bool step() const;

  // NOLINTEND(modernize-use-nodiscard)

  [[nodiscard]] Queue queue(const Device& device) const;
  [[nodiscard]] Queue queue(std::string_view backend) const;
  [[nodiscard]] Queue host_queue() const;
  /// Waits until the queues of these devices have drained, and then for their compute streams.
  void synchronize(const std::vector<Device>& devices) const;

  /// The view itself if it is on that device in that dtype, and else a dense copy in new memory.
  [[nodiscard]] Arrival bring(const TensorView& from, const Destination& to,
                              const OperationOptions& options = {}) const;
  /// How such a copy would go, and why. Measures the links on first need.
  [[nodiscard]] Route route(const TensorView& from, const TensorView& to) const;
  [[nodiscard]] Route route(const Place& from, const Place& to, std::uint64_t elements) const;

  /// Copies a piece to each device, as `plan_shards` decides. Host memory must stay valid until the
  /// pieces are ready. Throws ErrorCode::out_of_memory before anything has moved.
  [[nodiscard]] Sharded<Tensor> split(const TensorView& from, const std::vector<Device>& devices,
                                      const ShardOptions& how = {},
                                      const OperationOptions& options = {}) const;
  /// The same between the layout's blocks, so that each piece has its scales and decodes alone.
  [[nodiscard]] Sharded<QuantizedTensor> split(const QuantizedTensor& from,
                                               const std::vector<Device>& devices,
                                               const ShardOptions& how = {},
                                               const OperationOptions& options = {}) const;
  /// The same for a quantized weight of a checkpoint.
  [[nodiscard]] Sharded<QuantizedTensor> split(const Checkpoint& checkpoint,
                                               std::string_view weight,
                                               const std::vector<Device>& devices,
                                               const ShardOptions& how = {},
                                               const OperationOptions& options = {}) const;
  /// `split` into replicas. Each comes by the route that gets it there soonest, which may be from
  /// another replica, and a file is read once.
  [[nodiscard]] Sharded<Tensor> broadcast(const TensorView& from,
                                          const std::vector<Device>& devices,
                                          const OperationOptions& options = {}) const;

  // These return when the result is complete. They do not wait for work that a stream holds.

  /// A copy in new memory of the device.
  [[nodiscard]] Tensor clone(const Tensor& tensor, const Device& device) const;
  [[nodiscard]] QuantizedTensor clone(const QuantizedTensor& tensor, const Device& device) const;
  /// The tensor itself if it is on the device, and else a clone.
  [[nodiscard]] Tensor move(const Tensor& tensor, const Device& device) const;
  [[nodiscard]] QuantizedTensor move(const QuantizedTensor& tensor, const Device& device) const;
  /// A copy on the host, in memory from Device::allocate_host.
  [[nodiscard]] Tensor pin(const Tensor& tensor, const Device& device) const;
  [[nodiscard]] QuantizedTensor pin(const QuantizedTensor& tensor, const Device& device) const;
  /// Packs a tensor from anywhere, on the host, into new memory of the device.
  [[nodiscard]] QuantizedTensor quantize(const Tensor& tensor, std::string_view layout,
                                         const Device& device) const;

  /// The quantized layouts that this runtime knows now: the built-in ones, and those added.
  [[nodiscard]] LayoutRegistry layouts() const;
  /// Throws ErrorCode::invalid_argument if the name is taken.
  void add_layout(std::shared_ptr<const Layout> layout) const;

  /// Queues the decoding of a tensor that is on the stream's device, into a buffer or else into
  /// memory allocated for the stream. If the device cannot decode the layout, this waits for the
  /// stream and uses the host.
  // NOLINTNEXTLINE(modernize-use-nodiscard): the caller may have the buffer
  Tensor decode(const Stream& stream, const QuantizedTensor& tensor, const Buffer& into = {}) const;

  /// The application's kernels by name.
  [[nodiscard]] KernelLibrary kernels() const;

  /// Of several handlers with one key, the latest is asked first.
  void add_handler(HandlerKey key, Handler handler) const;
  /// Queues an operation through the first handler that takes it: one for the layout of a quantized
  /// input, or for a parent of that, or else the plain one, on decoded copies. Throws
  /// ErrorCode::unsupported if there is none.
  void dispatch(const Stream& stream, std::string_view operation,
                const std::vector<Operand>& inputs, const Tensor& output) const;
  [[nodiscard]] std::vector<Fallback> fallbacks() const;

  /// Starts a new trace, unless one is running. It keeps the latest `trace.memory` of events.
  void start_trace() const;
  /// Gives the devices a second to finish what has been queued, and returns the trace.
  // NOLINTNEXTLINE(modernize-use-nodiscard): `trace` and `trace.file` still have it
  Trace stop_trace() const;
  /// What the trace that is running has so far, or else the last one.
  [[nodiscard]] Trace trace() const;
  [[nodiscard]] Metrics metrics() const;
  /// Waits until the log sink has had every message so far.
  void flush_log() const;

 private:
  struct HOIST_LOCAL Parts;
  struct HOIST_LOCAL Dismantle {
    void operator()(Parts* parts) const noexcept;
  };
  std::unique_ptr<Parts, Dismantle> parts_;
};

}  // namespace hoist
