#include "schedule/inbox.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <mutex>
#include <thread>
#include <utility>

#include "base/access.hpp"
#include "base/thread_role.hpp"

namespace hoist::schedule {

void prefetch(const NodePtr& node) noexcept {
  constexpr std::uintptr_t line = 64;
  constexpr std::uintptr_t counts = 16;
  const auto begin = reinterpret_cast<std::uintptr_t>(node.get());
  for (std::uintptr_t at = (begin - counts) / line * line; at < begin + sizeof(Node); at += line) {
#if defined(__x86_64__)
    // The builtin asks only to read, unless the whole build targets a newer processor.
    asm volatile("prefetchw (%0)" : : "r"(at));
#else
    __builtin_prefetch(reinterpret_cast<const void*>(at), 1);
#endif
  }
}

void Inbox::open() {
  const std::lock_guard lock(mutex_);
  is_open_ = true;
}

void Inbox::close() {
  const std::lock_guard lock(mutex_);
  is_open_ = false;
  retired_ = std::vector<NodePtr>();
}

bool Inbox::offer(const NodePtr& node, std::span<const Operation> after) {
  std::unique_lock lock(mutex_);
  while (is_open() && gathered_.entries.size() >= capacity && ThreadRole::served() == nullptr) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(10));
    lock.lock();
  }
  if (!is_open()) return false;
  node->id = next_id();
  for (const Operation& leader : after) gathered_.leaders.push_back(Access::node(leader));
  gathered_.entries.push_back({node, after.size()});

  if (retired_.size() > prefetch_distance) prefetch(retired_.rbegin()[prefetch_distance]);
  if (!retired_.empty()) retired_.pop_back();
  return true;
}

void Inbox::exchange(Batch& batch, std::vector<NodePtr>& retired) {
  const std::lock_guard lock(mutex_);
  std::swap(batch, gathered_);
  if (is_open()) std::ranges::move(retired, std::back_inserter(retired_));
  retired.clear();
}

}  // namespace hoist::schedule
