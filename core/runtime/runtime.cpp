#include "hoist/runtime.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <thread>
#include <utility>

#include "backend/validation/validator.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/machine.hpp"
#include "base/thread_role.hpp"
#include "hoist/text.hpp"
#include "runtime/budgets.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

backend::Environment environment_of(const config::Settings& settings, LogSink sink) {
  const Log log(settings.log_level, std::move(sink));
  return {
      log, settings.host.threads > 0 ? settings.host.threads : processor_count(), usable_memory(),
      settings.plugins.validate ? std::make_shared<backend::validation::Validator>(log) : nullptr};
}

std::unique_ptr<Numa> numa_of(const config::HostSettings& host) {
  if (!host.numa) return nullptr;
  auto numa = std::make_unique<Numa>(host.topology);
  if (!host.topology.empty() && !numa->has_topology()) {
    fail(ErrorCode::bad_config, "host.topology: {} is not a file from `lstopo --of xml`",
         printable(host.topology.native()));
  }
  return numa;
}

runtime::Commons commons_of(const std::shared_ptr<const config::Settings>& shared,
                            const backend::Environment& environment, const Policy& policy) {
  const config::Settings& settings = *shared;
  const config::HostSettings& host = settings.host;
  const std::uint64_t ram = environment.memory_bytes;
  const runtime::HostBudgets budgets = runtime::host_budgets(host, ram, policy);
  const auto host_budget = std::make_shared<memory::Budget>(budgets.memory);
  const auto host_pool = std::make_shared<memory::HostPool>(host_budget, budgets.pinned,
                                                            numa_of(host), environment.log);
  const auto transfers = std::make_shared<transfer::Engine>(
      std::make_shared<schedule::Scheduler>(environment.threads, settings.scheduler), host_pool,
      settings, environment);
  residency::HostFacilities for_models{
      transfers,
      host_pool,
      std::make_shared<memory::Budget>(budgets.weights),
      host.read_ahead,
      settings.transfers.chunk * (settings.transfers.staging_chunks + 1),
      host.simd,
      environment.log,
      policy};
  return {environment.log,
          host_budget,
          host_pool,
          transfers,
          std::make_shared<residency::Residency>(std::move(for_models), settings.residency),
          std::make_shared<config::Current>(shared),
          ram};
}

std::vector<Device> handles_of(const std::vector<runtime::DevicePtr>& states) {
  std::vector<Device> devices;
  devices.reserve(states.size());
  for (const runtime::DevicePtr& state : states) devices.push_back(Access::make<Device>(state));
  return devices;
}

/// Runs `job` on a new thread. An exit gives it a few seconds, so that the drivers are not unloaded
/// under it, but no more, since it may be waiting for the function that exits.
void finish_in_background(std::function<void()> job) {
  using namespace std::chrono_literals;
  static std::atomic<unsigned> unfinished = 0;
  [[maybe_unused]] static const int registered = std::atexit([] {
    for (int i = 0; i < 5000 && unfinished > 0; ++i) std::this_thread::sleep_for(1ms);
  });
  ++unfinished;
  std::thread([job = std::move(job)] {
    job();
    --unfinished;
  }).detach();
}

void call_quietly(const std::function<void()>& callback) noexcept try {
  callback();
} catch (...) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
}

}  // namespace

Runtime::Parts::Parts(const std::shared_ptr<const config::Settings>& settings,
                      const backend::Environment& environment, const Policy& policy)
    : commons(commons_of(settings, environment, policy)),
      devices(settings, environment, commons),
      coding{.threads = environment.threads, .simd = settings->host.simd} {
  for (const char* layout : {plain_layout, "quantized"}) {
    dispatcher.add({"linear", layout, "cpu"}, host_linear(coding));
  }
  set_up_tracing();
}

// The streams drain while the scheduler still runs, since their functions may end leases.
Runtime::Parts::~Parts() {
  finish_trace();
  commons.log.close();  // while the sink can still call the runtime
  commons.residency->close();
  scheduler().stop();
  devices.close();
  scheduler().shut_down();
  commons.transfers->close();
}

const runtime::DeviceState::Open& Runtime::Parts::open(const Device& device) const {
  if (!Access::state(device)->belongs_to(commons)) {
    fail(ErrorCode::invalid_argument, "{} belongs to another runtime", device.info().id);
  }
  return Access::state(device)->open();
}

Device Runtime::Parts::device_of(const Stream& stream) {
  const backend::Device& owner = Access::stream(stream)->device();
  runtime::DevicePtr state = devices.find(owner.id());
  if (state->open().device.get() != &owner) {
    fail(ErrorCode::invalid_argument, "this stream of {} belongs to another runtime", owner.id());
  }
  return Access::make<Device>(std::move(state));
}

void Runtime::Dismantle::operator()(Parts* parts) const noexcept {
  // The child of a fork has none of the threads that this would wait for.
  if (parts->commons.birthplace.is_inherited()) return;
  const auto finish = [parts] {
    const auto farewells = std::move(parts->farewells);
    delete parts;
    std::ranges::for_each(farewells, call_quietly);
  };
  if (ThreadRole::served() == nullptr) return finish();
  // It might wait for this very thread. Only the log must end now, for its sink may be gone next.
  parts->commons.log.close();
  try {
    finish_in_background(finish);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The system has no more threads, so the runtime stays until the process ends.
  }
}

Runtime::Runtime(const Config& config, LogSink sink) : Runtime(config, Policy(), std::move(sink)) {}
Runtime::Runtime(const Config& config, const Policy& policy, LogSink sink)
    : parts_(new Parts(config.settings_, environment_of(*config.settings_, std::move(sink)),
                       Policy(config, policy))) {}
Runtime::Runtime(Runtime&& other) noexcept = default;
Runtime& Runtime::operator=(Runtime&& other) noexcept = default;
Runtime::~Runtime() = default;

void Runtime::on_destroyed(std::function<void()> callback) const {
  if (!callback) fail(ErrorCode::invalid_argument, "the callback for a runtime's end is empty");
  const std::lock_guard lock(parts_->farewells_mutex);
  parts_->farewells.push_back(std::move(callback));
}

std::vector<PluginInfo> Runtime::plugins() const { return parts_->devices.plugins(); }

PluginInfo Runtime::add_plugin(const std::filesystem::path& file) const {
  if (file.empty()) fail(ErrorCode::invalid_argument, "the path of the plugin to add is empty");
  return parts_->devices.add_plugin(file);
}

std::vector<Device> Runtime::devices() const { return handles_of(parts_->devices.all()); }

std::vector<Device> Runtime::distinct_devices() const {
  return handles_of(parts_->devices.distinct());
}

Device Runtime::device(std::string_view id) const {
  if (lower_case(id) == "auto") return best_device();
  return Access::make<Device>(parts_->devices.find(id));
}

Device Runtime::best_device() const { return Access::make<Device>(parts_->devices.best()); }

std::string Runtime::best_device_reason() const { return parts_->devices.why_best(); }

HostMemoryStats Runtime::host_memory() const {
  HostMemoryStats stats = parts_->commons.host_pool->stats();
  stats.free_bytes = std::min(parts_->commons.host_budget->room(), available_memory());
  return stats;
}

Policy Runtime::policy() const { return parts_->commons.policy(); }

}  // namespace hoist
