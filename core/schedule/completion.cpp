// Operations that something outside the scheduler ends.
#include "hoist/completion.hpp"

#include <atomic>
#include <utility>

#include "base/access.hpp"
#include "hoist/error.hpp"
#include "schedule/scheduler.hpp"

namespace hoist::schedule {

/// Holds a composite without parts open.
class Pledge {
 public:
  explicit Pledge(std::shared_ptr<Composite> whole) noexcept : whole_(std::move(whole)) {}
  Pledge(const Pledge&) = delete;
  Pledge& operator=(const Pledge&) = delete;
  ~Pledge() {
    if (is_kept_) return;
    keep(std::make_exception_ptr(
        Error(ErrorCode::failed, "a deferred operation's completion was dropped uncalled")));
  }

  void keep(const std::exception_ptr& error) {
    if (is_kept_.exchange(true)) return;
    std::exchange(whole_, nullptr)->fail(error);
  }

 private:
  std::atomic<bool> is_kept_ = false;
  std::shared_ptr<Composite> whole_;
};

Operation Scheduler::defer(std::function<void(Completion)> start, const OperationOptions& options) {
  const auto begin = [start = std::move(start)](std::shared_ptr<Composite> whole) {
    const auto pledge = std::make_shared<Pledge>(std::move(whole));
    try {
      start(Access::make<Completion>(pledge));
    } catch (...) {
      pledge->keep(std::current_exception());
    }
  };
  return compose({}, begin, options);
}

}  // namespace hoist::schedule

void hoist::Completion::operator()(const std::exception_ptr& error) const {
  if (pledge_) pledge_->keep(error);
}
