#include "hoist/operation.hpp"

#include "schedule/scheduler.hpp"

namespace hoist {

std::uint64_t Operation::id() const noexcept { return node_->id; }

OperationState Operation::state() const { return node_->state; }

void Operation::wait() const {
  node_->scheduler->await(*node_);
  if (node_->error) std::rethrow_exception(node_->error);
}

bool Operation::wait_for(Seconds timeout) const {
  if (!node_->scheduler->await(*node_, timeout)) return false;
  wait();
  return true;
}

bool Operation::cancel() const { return node_->scheduler->cancel(node_); }

}  // namespace hoist
