#include "transfer/pipeline.hpp"

#include <algorithm>
#include <chrono>
#include <optional>
#include <utility>

namespace hoist::transfer {
namespace {

struct Task {
  PipelinePtr pipeline;  // owns the step
  const Step& step;
  Chunk chunk;
  std::shared_ptr<const void> kept;
  std::vector<Operation> after;
  std::optional<Meter::Reading> reading{};

  void run_on_host() const {
    const auto start = std::chrono::steady_clock::now();
    step.run(chunk, nullptr);
    if (step.gauge == nullptr) return;
    step.gauge->observe(chunk.count * step.bytes_per_unit,
                        std::chrono::steady_clock::now() - start);
  }

  void issue(const schedule::Site& site) {
    const bool is_held_back = std::ranges::any_of(
        after, [](const Operation& before) { return before.state() < OperationState::done; });
    reading.emplace(step.port->meter, is_held_back ? nullptr : step.gauge,
                    chunk.count * step.bytes_per_unit);
    Issuer issuer(*site.stream, site.index);
    step.run(chunk, &issuer);
    issuer.flush();
  }
};

}  // namespace

Operation submit_step(schedule::Scheduler& scheduler, const PipelinePtr& pipeline, const Step& step,
                      const Chunk& chunk, std::shared_ptr<const void> kept,
                      const OperationOptions& options, schedule::Composite* whole) {
  std::shared_ptr<Task> task(new Task{pipeline, step, chunk, std::move(kept), options.after});
  if (step.port == nullptr) {
    return scheduler.submit([task = std::move(task)] { task->run_on_host(); }, options, whole);
  }
  return scheduler.submit(
      step.port->device, backend::Stream::Purpose::transfer,
      [task = std::move(task)](const schedule::Site& site) { task->issue(site); }, options, whole);
}

Feed::Feed(PipelinePtr pipeline, std::shared_ptr<schedule::Composite> whole)
    : pipeline_(std::move(pipeline)), whole_(std::move(whole)), next_(pipeline_->begin) {}

bool Feed::exhausted() const { return next_ == pipeline_->end || whole_->has_failed(); }

void Feed::submit_next(std::byte* first_stage, std::byte* last_stage,
                       const std::shared_ptr<const void>& slot) noexcept try {
  const Chunk chunk{next_, std::min(pipeline_->chunk, pipeline_->end - next_), first_stage,
                    last_stage};
  next_ += chunk.count;

  std::optional<Operation> previous;
  for (const Step& step : pipeline_->steps) {
    OperationOptions options{.priority = whole_->priority()};
    if (step.guarded) options.after = whole_->after();
    if (previous) options.after.push_back(*previous);
    previous =
        submit_step(whole_->scheduler(), pipeline_, step, chunk, slot, options, whole_.get());
  }
} catch (...) {
  whole_->fail(std::current_exception());
}

}  // namespace hoist::transfer
