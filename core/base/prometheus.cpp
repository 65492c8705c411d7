// Metrics in Prometheus's text format.
#include <fmt/format.h>

#include <iterator>
#include <map>
#include <utility>

#include "hoist/metrics.hpp"
#include "hoist/text.hpp"

namespace hoist {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string result = fmt::format("{}=\"", name);
  for (const char character : printable(value)) {
    if (character == '"' || character == '\\') result += '\\';
    result += character;
  }
  return result + '"';
}

/// The format wants all samples of a metric together, under one heading.
class Exposition {
 public:
  /// For the samples that follow.
  void set_labels(std::string labels) { labels_ = std::move(labels); }

  /// A name that ends in "_total" is a counter's.
  void add(std::string_view name, std::string_view help, auto value) {
    std::string& family = families_[name];
    if (family.empty()) {
      family = fmt::format("# HELP hoist_{0} {1}\n# TYPE hoist_{0} {2}\n", name, help,
                           name.ends_with("_total") ? "counter" : "gauge");
    }
    fmt::format_to(std::back_inserter(family), "hoist_{}{} {}\n", name,
                   labels_.empty() ? "" : "{" + labels_ + "}", +value);
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const auto& [name, family] : families_) all += family;
    return all;
  }

 private:
  std::string labels_;
  std::map<std::string_view, std::string> families_;
};

void expose(Exposition& out, const QueueStatus& queue, std::string_view device) {
  out.set_labels(label("device", device));
  out.add("queue_waiting", "Functions that have not started.", queue.length);
  out.add("queue_running", "Functions that are running or handed to the device.", queue.running);
  out.add("queue_transfers", "Copies and loads that have not ended.", queue.pending_transfers);
  out.add("queue_paused", "1 if the queue is paused.", queue.paused);
}

void expose(Exposition& out, const DeviceMetrics& device) {
  const DeviceInfo& info = device.info;
  const std::string id = label("device", info.id);
  out.set_labels(fmt::format("{},{},{},{}", id, label("backend", info.backend),
                             label("name", info.name),
                             label("simulated", info.simulated ? "true" : "false")));
  out.add("device_info", "What the device is.", 1);

  const MemoryStats& memory = device.memory;
  out.set_labels(id);
  out.add("device_lost", "1 once the device is lost.", device.is_lost ? 1 : 0);
  out.add("device_memory_bytes", "All the memory that the device has.", memory.total_bytes);
  out.add("device_free_bytes", "Free by the driver's estimate, or cached.", memory.free_bytes);
  out.add("device_budget_bytes", "The most that Hoist may reserve.", memory.budget_bytes);
  out.add("device_reserved_bytes", "Taken from the driver.", memory.reserved_bytes);
  out.add("device_peak_bytes", "The most that was ever reserved.", memory.peak_bytes);
  out.add("device_active_bytes", "In buffers and weights.", memory.active_bytes);
  out.add("device_allocations_total", "Allocations from the driver.", memory.driver_allocations);
  out.add("transfer_bytes_total", "Copied by the device's transfer streams.", device.bytes_copied);
  out.add("link_bytes_per_second", "From the host to the device.", device.link_bandwidth);

  for (std::size_t i = 0; i < stall_causes.size(); ++i) {
    out.set_labels(fmt::format("{},{}", id, label("cause", name_of(stall_causes[i]))));
    out.add("stalls_total", "Leases that held their stream up, while tracing.",
            device.stalls[i].count);
    out.add("stall_seconds_total", "How long they did.", device.stalls[i].time.count());
  }
  expose(out, device.queue, info.id);
}

void expose(Exposition& out, const HostMemoryStats& host) {
  out.set_labels({});
  out.add("host_budget_bytes", "The most host memory that Hoist may reserve.", host.budget_bytes);
  out.add("host_reserved_bytes", "Host memory in use, staging aside.", host.reserved_bytes);
  out.add("host_peak_bytes", "The most host memory that was ever reserved.", host.peak_bytes);
  out.add("host_staging_bytes", "Host memory that transfers pass through.", host.staging_bytes);
  out.add("host_pinned_budget_bytes", "The most that may be pinned.", host.pinned_budget_bytes);
  out.add("host_pinned_bytes", "Host memory that is pinned.", host.pinned_bytes);
}

void expose(Exposition& out, const ModelStats& model, unsigned replica) {
  out.set_labels(fmt::format("{},{},replica=\"{}\"", label("model", model.name),
                             label("device", model.device), replica));
  out.add("model_bytes", "The model's size, as the device holds it.", model.model_bytes);
  out.add("model_resident_bytes", "Weights that stay on the device.", model.resident_bytes);
  out.add("model_reserved_bytes", "All that it takes of the budget.", model.reserved_bytes);
  out.add("model_host_bytes", "Copies of its weights in host memory.", model.host_bytes);
  out.add("model_pinned_bytes", "Its weights in pinned memory.", model.pinned_bytes);
  out.add("model_priority", "Lower ones are evicted first.", model.priority);
  out.add("model_leases_total", "Leases granted.", model.leases);
  out.add("model_misses_total", "Leases whose group was not on its way.", model.misses);
  out.add("model_moved_bytes_total", "Brought to the device.", model.bytes_moved);
  out.add("model_read_bytes_total", "Taken from the checkpoint.", model.bytes_read);
}

}  // namespace

std::string to_prometheus(const Metrics& metrics) {
  Exposition out;
  out.add("tracing", "1 while a trace is running.", metrics.is_tracing);
  out.add("trace_dropped_events_total", "Events that traces have lost.", metrics.dropped_events);
  out.add("log_dropped_messages_total", "Messages that the log sink was too slow for.",
          metrics.dropped_messages);
  expose(out, metrics.host_memory);
  expose(out, metrics.host_queue, "host");
  for (const DeviceMetrics& device : metrics.devices) expose(out, device);

  // A scrape is refused if two samples have the same labels.
  std::map<std::pair<std::string, std::string>, unsigned> namesakes;
  for (const ModelStats& model : metrics.models) {
    expose(out, model, namesakes[{printable(model.name), model.device}]++);
  }
  return out.text();
}

}  // namespace hoist
