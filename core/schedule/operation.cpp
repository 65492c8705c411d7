#include "hoist/operation.hpp"

#include "base/fail.hpp"
#include "schedule/node.hpp"
#include "schedule/scheduler.hpp"

namespace hoist {

std::uint64_t Operation::id() const noexcept { return node_->id; }

OperationState Operation::state() const { return node_->state; }

std::uint8_t Operation::priority() const noexcept { return node_->urgency(); }

void Operation::wait() const {
  node_->scheduler->await(*node_);
  if (node_->failure) std::rethrow_exception(node_->report());
}

bool Operation::wait_for(Seconds timeout) const {
  if (!node_->scheduler->await(*node_, timeout)) return false;
  wait();
  return true;
}

Operation Operation::then(std::function<void(std::exception_ptr)> callback) const {
  if (!callback) fail(ErrorCode::invalid_argument, "the callback is an empty function");
  return node_->scheduler->then(node_, std::move(callback));
}

bool Operation::cancel() const { return node_->scheduler->cancel(node_); }

}  // namespace hoist
