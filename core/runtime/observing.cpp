// Traces, metrics and the log, as the application asks for them.

#include <filesystem>
#include <system_error>

#include "base/access.hpp"
#include "base/draft_file.hpp"
#include "base/fail.hpp"
#include "base/trace/chrome_json.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

/// Throws if the file holds anything else, which a slip in a config must not destroy.
bool has_earlier_trace(const std::filesystem::path& file) {
  std::error_code absent;
  if (std::filesystem::file_size(file, absent) == 0 || absent) return false;
  if (trace::holds_a_trace(file)) return true;
  fail(ErrorCode::invalid_argument, "{} is not a trace; remove it, or give another name",
       file.native());
}

}  // namespace

Trace Runtime::Parts::latest_trace() {
  tracer().collect();
  Trace trace = tracer().recorder()->snapshot();
  for (const runtime::DevicePtr& device : devices.opened()) {
    if (device->info().simulated) trace.simulated.push_back(device->info().id);
  }
  return trace;
}

void Runtime::Parts::set_up_tracing() const {
  const std::shared_ptr<trace::Recorder>& recorder = tracer().recorder();
  commons.host_pool->show(recorder);
  commons.residency->host().weights->show(recorder, trace::host, "weights", "weights budget");

  const auto file = settings()->trace.file;
  if (!file) return;
  try {
    const DraftFile rehearsal(*file, 0);
    has_earlier_trace(*file);
  } catch (const Error& error) {
    fail(ErrorCode::bad_config, "trace.file: {}", error.what());
  }
  tracer().start();
}

void Runtime::Parts::finish_trace() noexcept try {
  tracer().stop();
  const auto file = settings()->trace.file;
  if (!file) return;
  const Trace last = latest_trace();
  if (has_earlier_trace(*file) && last.spans.empty()) {
    return commons.log(LogLevel::info, "nothing was done, so {} keeps its trace", file->native());
  }
  write_trace(last, *file);
  if (last.dropped == 0) return;
  commons.log(LogLevel::warning, "{} lacks {} events and starts at {}; trace.memory sets the limit",
              file->native(), last.dropped, format_duration(last.start));
} catch (const std::exception& error) {
  commons.log(LogLevel::error, "the trace is lost: {}", error.what());
}

void Runtime::start_trace() const { parts_->tracer().start(); }

Trace Runtime::stop_trace() const {
  parts_->tracer().stop();
  return parts_->latest_trace();
}

Trace Runtime::trace() const { return parts_->latest_trace(); }

Metrics Runtime::metrics() const {
  backend::Tracer& tracer = parts_->tracer();
  tracer.collect();
  Metrics metrics{.devices = {},
                  .host_memory = host_memory(),
                  .host_queue = host_queue().status(),
                  .models = models(),
                  .is_tracing = tracer.is_on(),
                  .dropped_events = tracer.recorder()->dropped(),
                  .dropped_messages = parts_->commons.log.dropped()};
  transfer::Engine& transfers = *parts_->commons.transfers;
  for (const runtime::DevicePtr& state : parts_->devices.opened()) {
    const auto device = Access::make<Device>(state);
    const backend::Device& open = *state->open().device;
    metrics.devices.push_back({device.info(), device.memory(), queue(device).status(),
                               transfers.links().port(open).bytes_copied,
                               transfers.estimate(open).bandwidth,
                               tracer.recorder()->stalls_of(open.id()), open.is_lost()});
  }
  return metrics;
}

void Runtime::flush_log() const { parts_->commons.log.flush(); }

}  // namespace hoist
