#include "transfer/pipeline.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace hoist::transfer {

Feed::Feed(std::shared_ptr<const Pipeline> pipeline, std::shared_ptr<schedule::Composite> whole,
           std::vector<Operation> after)
    : pipeline_(std::move(pipeline)), whole_(std::move(whole)), after_(std::move(after)) {}

bool Feed::exhausted() const { return offset_ == pipeline_->bytes || whole_->has_failed(); }

void Feed::submit_next(std::byte* first_stage, std::byte* last_stage,
                       const std::shared_ptr<const void>& slot) noexcept try {
  const Chunk chunk{offset_, std::min(pipeline_->chunk_bytes, pipeline_->bytes - offset_),
                    first_stage, last_stage};
  offset_ += chunk.bytes;

  schedule::Scheduler& scheduler = whole_->scheduler();
  std::optional<Operation> previous;
  for (const Step& step : pipeline_->steps) {
    OperationOptions options{.priority = whole_->priority()};
    if (step.guarded) options.after = after_;
    if (previous) options.after.push_back(*previous);
    auto work = [pipeline = pipeline_, slot, &step, chunk](const schedule::Site* site) {
      step.run(chunk, site);
    };
    previous =
        step.device == nullptr
            ? scheduler.submit([work] { work(nullptr); }, options, whole_.get())
            : scheduler.submit(
                  *step.device, backend::Stream::Purpose::transfer,
                  [work](const schedule::Site& site) { work(&site); }, options, whole_.get());
  }
} catch (...) {
  whole_->fail(std::current_exception());
}

}  // namespace hoist::transfer
