// The public API's way into the scheduler.
#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "backend/memory.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"
#include "base/thread_role.hpp"
#include "base/trace/host_span.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

void require_function(const auto& function) {
  if (!function)
    fail(ErrorCode::invalid_argument, "an operation needs a function, not an empty one");
}

/// These make the application's function a span.
schedule::HostWork traced(backend::Tracer& tracer, schedule::HostWork work) {
  return [&tracer, work = std::move(work)] {
    const trace::HostSpan span(*tracer.recorder(), Activity::compute, trace::nothing);
    work();
  };
}

schedule::DeviceWork traced_on_device(backend::Tracer& tracer, auto issue) {
  return [&tracer, issue = std::move(issue)](const schedule::Site& site) {
    backend::StreamSpan span(tracer, site.stream);
    issue(site);
    span.end(Activity::compute, trace::nothing);
  };
}

/// Never empty.
std::vector<runtime::DevicePtr> open_backend(runtime::DeviceTable& table,
                                             std::string_view backend) {
  if (backend.find(':') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "\"{}\" names a device, not a backend", backend);
  }
  std::vector<runtime::DevicePtr> devices = table.of_backend(backend);
  for (const runtime::DevicePtr& device : devices) device->open();
  return devices;
}

/// A device's index is not its position among them, since some may not be enabled.
runtime::DevicePtr device_at(const schedule::Site& site,
                             const std::vector<runtime::DevicePtr>& devices) {
  const unsigned index = site.stream->device().info().index;
  return *std::ranges::find_if(
      devices, [&](const runtime::DevicePtr& device) { return device->info().index == index; });
}

TensorView view_of(const Region& region) {
  // One that is written was declared so, and is not const.
  const std::span host(const_cast<std::byte*>(region.host.data()), region.host.size());
  return host.empty() ? transfer::bytes_view(region.buffer, region.bytes())
                      : transfer::bytes_view(host, region.bytes());
}

/// The moves of one operation's data to the device that it is being issued to, and back.
class Visit {
 public:
  Visit(transfer::Engine& engine, const OperationOptions& options)
      : engine_(&engine),
        reads_(options.reads),
        writes_(options.writes),
        priority_(options.priority) {}

  /// Makes the stream wait for what is read.
  const LocalBuffers& arrive(const Device& device, const Stream& stream) {
    for (const Region& region : reads_) {
      const Buffer& local = local_.reads.emplace_back(place_for(region, device));
      if (is_at_home(region, local)) continue;
      const Operation copy = engine_->copy(view_of(region), view_of(local), behind(stream));
      engine_->scheduler().order(*Access::stream(stream), *Access::node(copy));
    }
    for (const Region& region : writes_) {
      const auto read = std::ranges::find_if(reads_, [&](const Region& other) {
        return other.host.data() == region.host.data() && other.bytes() == region.bytes() &&
               starts_together(other.buffer, region.buffer);
      });
      local_.writes.push_back(read != reads_.end() ? local_.reads[read - reads_.begin()]
                                                   : place_for(region, device));
    }
    return local_;
  }

  /// Waits until what was written is back, since the operation is not done before.
  void depart(const Stream& stream) const {
    for (std::size_t i = 0; i < writes_.size(); ++i) {
      const Region& region = writes_[i];
      const Buffer& local = local_.writes[i];
      if (is_at_home(region, local)) continue;
      engine_->copy(view_of(local), view_of(region), behind(stream)).wait();
    }
  }

 private:
  static bool starts_together(const Buffer& one, const Buffer& other) {
    return Access::memory(one) == Access::memory(other) &&
           Access::offset(one) == Access::offset(other);
  }
  static bool is_at_home(const Region& region, const Buffer& local) {
    return starts_together(region.buffer, local);
  }
  static Buffer place_for(const Region& region, const Device& device) {
    const backend::Memory* memory = Access::memory(region.buffer).get();
    const bool is_there =
        memory != nullptr && &memory->device() == Access::state(device)->open().device.get();
    return is_there || region.bytes() == 0 ? region.buffer : device.allocate(region.bytes());
  }
  [[nodiscard]] OperationOptions behind(const Stream& stream) const {
    return {.priority = priority_, .after = {engine_->scheduler().record(Access::stream(stream))}};
  }

  transfer::Engine* engine_;
  std::vector<Region> reads_;
  std::vector<Region> writes_;
  std::uint8_t priority_;
  LocalBuffers local_;
};

}  // namespace

Operation Runtime::submit(std::function<void()> work, const OperationOptions& options) const {
  require_function(work);
  if (parts_->tracer().is_on()) work = traced(parts_->tracer(), std::move(work));
  return parts_->scheduler().post(std::move(work), options);
}

Operation Runtime::submit(const Device& device, std::function<void(const Stream&)> issue,
                          const OperationOptions& options) const {
  require_function(issue);
  return parts_->scheduler().post(
      *parts_->open(device).device,
      traced_on_device(parts_->tracer(),
                       [issue = std::move(issue)](const schedule::Site& site) {
                         issue(Access::make<Stream>(site.stream));
                       }),
      options);
}

Operation Runtime::submit(std::string_view backend,
                          std::function<void(const Device&, const Stream&)> issue,
                          const OperationOptions& options) const {
  require_function(issue);
  const std::vector<runtime::DevicePtr> devices = open_backend(parts_->devices, backend);
  return parts_->scheduler().post(
      devices.front()->info().backend,
      traced_on_device(parts_->tracer(),
                       [devices, issue = std::move(issue)](const schedule::Site& site) {
                         issue(Access::make<Device>(device_at(site, devices)),
                               Access::make<Stream>(site.stream));
                       }),
      options, std::bind_front(&transfer::Engine::move_cost, parts_->commons.transfers.get()));
}

Operation Runtime::submit(
    std::string_view backend,
    std::function<void(const Device&, const Stream&, const LocalBuffers&)> issue,
    const OperationOptions& options) const {
  require_function(issue);
  return submit(
      backend,
      [visit = Visit(*parts_->commons.transfers, options), issue = std::move(issue)](
          const Device& device, const Stream& stream) mutable {
        issue(device, stream, visit.arrive(device, stream));
        visit.depart(stream);
      },
      options);
}

Operation Runtime::defer(std::function<void(Completion)> start,
                         const OperationOptions& options) const {
  require_function(start);
  return parts_->scheduler().defer(std::move(start), options);
}

Operation Runtime::barrier(const std::vector<Operation>& after) const {
  return parts_->scheduler().barrier(after);
}

Operation Runtime::record(const Stream& stream) const {
  return parts_->scheduler().record(Access::stream(stream));
}

bool Runtime::step() const { return parts_->scheduler().step(); }

Queue Runtime::queue(const Device& device) const {
  return parts_->scheduler().queue(*parts_->open(device).device);
}

Queue Runtime::queue(std::string_view backend) const {
  return parts_->scheduler().queue(open_backend(parts_->devices, backend).front()->info().backend);
}

Queue Runtime::host_queue() const { return parts_->scheduler().host_queue(); }

void Runtime::synchronize(const std::vector<Device>& devices) const {
  if (ThreadRole::served() != nullptr) {
    fail(ErrorCode::invalid_argument,
         "an operation cannot synchronize a device, which may be waiting for that operation");
  }
  std::vector<Operation> drained;
  drained.reserve(devices.size());
  for (const Device& device : devices) drained.push_back(queue(device).drained());
  barrier(drained).wait();
  for (const Device& device : devices) device.stream().synchronize();
}

}  // namespace hoist
