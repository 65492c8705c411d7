#include "transfer/pipeline.hpp"

#include <boost/container/small_vector.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <utility>

#include "backend/validation/scope.hpp"
#include "base/trace/host_span.hpp"
#include "schedule/running.hpp"

namespace hoist::transfer {
namespace {

bool has_not_ended(const Operation& operation) { return operation.state() < OperationState::done; }

struct Piece {
  PipelinePtr pipeline;
  Chunk chunk;
};

using Pieces = boost::container::small_vector<Piece, 1>;

/// One step of a chunk, or of each in a batch.
class Task {
 public:
  Task(Pieces pieces, std::size_t step) : pieces_(std::move(pieces)), step_(step) {}

  static Operation submit(std::shared_ptr<Task> task, std::shared_ptr<const void> kept,
                          schedule::Scheduler& scheduler, const OperationOptions& options,
                          schedule::Composite* whole) {
    if (whole != nullptr) task->whole_id_ = whole->id();
    const Port* port = task->step().port;
    if (port == nullptr) {
      return scheduler.submit(
          [task = std::move(task), kept = std::move(kept)] { task->run_on_host(); }, options,
          whole);
    }
    task->after_ = options.after;
    return scheduler.submit(
        port->device, backend::Stream::Purpose::transfer,
        [task = std::move(task)](const schedule::Site& site) { task->issue(site); }, options, whole,
        std::move(kept));
  }

 private:
  [[nodiscard]] const Step& step() const { return pieces_.front().pipeline->steps[step_]; }
  [[nodiscard]] Gauge* gauge() const { return pieces_.size() == 1 ? step().gauge : nullptr; }
  [[nodiscard]] std::uint64_t bytes() const {
    std::uint64_t total = 0;
    for (const auto& [pipeline, chunk] : pieces_) {
      total += chunk.count * pipeline->steps[step_].bytes_per_unit;
    }
    return total;
  }
  [[nodiscard]] backend::Tracer& tracer() const { return *pieces_.front().pipeline->tracer; }

  [[nodiscard]] std::string label() const {
    std::string subject = backend::validation::label_of(*step().subject);
    if (!subject.empty()) return subject;
    if (whole_id_) return fmt::format("operation {}", *whole_id_);
    if (step().port != nullptr) return {};  // the scheduler has said it
    return fmt::format("operation {}", schedule::Running::current()->node.id);
  }

  void run(Issuer* issuer) const {
    const backend::validation::Scope scope(pieces_.front().pipeline->validator,
                                           [&] { return label(); });
    for (const auto& [pipeline, chunk] : pieces_) pipeline->steps[step_].run(chunk, issuer);
    if (issuer != nullptr) issuer->flush();
  }

  void run_on_host() const {
    const trace::HostSpan span(*tracer().recorder(), step().activity, *step().subject, bytes());
    const auto start = std::chrono::steady_clock::now();
    run(nullptr);
    if (gauge() != nullptr) gauge()->observe(bytes(), std::chrono::steady_clock::now() - start);
  }

  void issue(const schedule::Site& site) {
    const bool is_held_back = std::ranges::any_of(after_, has_not_ended);
    reading_.emplace(step().port->meter, is_held_back ? nullptr : gauge(), bytes());
    backend::StreamSpan span(tracer(), site.stream);
    Issuer issuer(*site.stream, site.index);
    run(&issuer);
    span.end(Activity::copy, *step().subject, bytes());
    step().port->bytes_copied += bytes();
  }

  Pieces pieces_;
  std::size_t step_;
  std::optional<std::uint64_t> whole_id_;
  std::vector<Operation> after_;
  std::optional<Meter::Reading> reading_;
};

}  // namespace

Operation submit_whole(schedule::Scheduler& scheduler, PipelinePtr pipeline,
                       std::shared_ptr<const void> kept, const OperationOptions& options) {
  const Chunk chunk{pipeline->begin, pipeline->end - pipeline->begin};
  auto task = std::make_shared<Task>(Pieces{{std::move(pipeline), chunk}}, 0);
  return Task::submit(std::move(task), std::move(kept), scheduler, options, nullptr);
}

Feed::Feed(PipelinePtr pipeline, std::shared_ptr<schedule::Composite> whole)
    : pipeline_(std::move(pipeline)), whole_(std::move(whole)), next_(pipeline_->begin) {}

bool Feed::exhausted() const { return next_ == pipeline_->end || whole_->has_failed(); }

bool Feed::is_held_back() const { return std::ranges::any_of(whole_->after(), has_not_ended); }

bool Feed::is_batchable() const {
  const auto is_done = [](const Operation& one) { return one.state() == OperationState::done; };
  return pipeline_->batched_bytes > 0 && std::ranges::all_of(whole_->after(), is_done);
}

void Feed::submit_next(const Slot& slot, std::span<const Feed> along) noexcept try {
  // A device that has stopped answering may still be using the slot that its last chunk gave back.
  for (const backend::Device* device : {pipeline_->stage_from, pipeline_->stage_to}) {
    if (device != nullptr) device->refuse_if_lost();
  }
  Chunk chunk{next_, std::min(pipeline_->chunk, pipeline_->end - next_), slot.first_stage,
              slot.last_stage};
  next_ += chunk.count;
  Pieces pieces{{pipeline_, chunk}};
  for (const Feed& other : along) {
    const std::uint64_t taken = pieces.back().pipeline->batched_bytes;
    chunk = {0, other.pipeline_->end, chunk.first_stage + taken, chunk.last_stage + taken};
    pieces.push_back({other.pipeline_, chunk});
  }

  schedule::Scheduler& scheduler = whole_->scheduler();
  std::optional<Operation> previous;
  for (std::size_t step = 0; step < pipeline_->steps.size(); ++step) {
    OperationOptions options{.priority = whole_->priority()};
    if (pipeline_->steps[step].guarded) options.after = whole_->after();
    if (previous) options.after.push_back(*previous);
    previous = Task::submit(std::make_shared<Task>(pieces, step), slot.hold, scheduler, options,
                            whole_.get());
  }
  for (const Feed& other : along) {
    scheduler.submit([] {}, {.priority = whole_->priority(), .after = {*previous}},
                     other.whole_.get());
  }
} catch (...) {
  whole_->fail(std::current_exception());
  for (const Feed& other : along) other.whole_->fail(std::current_exception());
}

}  // namespace hoist::transfer
