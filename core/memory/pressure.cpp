#include "memory/pressure.hpp"

#include <condition_variable>
#include <cstddef>
#include <utility>

namespace hoist::memory {

class PressureCallbacks::Entry {
 public:
  explicit Entry(Callback callback) : callback_(std::move(callback)) {}

  /// The one that this thread is inside, or null.
  static inline thread_local const Entry* current = nullptr;

  bool call(std::uint64_t bytes) {
    std::unique_lock lock(mutex_);
    if (is_removed_) return false;
    ++calls_;
    lock.unlock();
    current = this;
    const std::unique_ptr<Entry, void (*)(Entry*)> end(this, [](Entry* self) { self->end_call(); });
    callback_(bytes);
    return true;
  }

  void remove() {
    std::unique_lock lock(mutex_);
    is_removed_ = true;
    call_ended_.wait(lock, [&] { return calls_ == (current == this ? 1 : 0); });
  }

 private:
  void end_call() {
    current = nullptr;
    const std::lock_guard lock(mutex_);
    --calls_;
    call_ended_.notify_all();
  }

  Callback callback_;
  std::mutex mutex_;  // guards all below
  std::condition_variable call_ended_;
  std::size_t calls_ = 0;
  bool is_removed_ = false;
};

std::shared_ptr<const void> PressureCallbacks::add(Callback callback) {
  auto entry = std::make_shared<Entry>(std::move(callback));
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const auto& known) { return known.expired(); });
  entries_.push_back(entry);
  return {entry.get(), [entry](const void*) { entry->remove(); }};
}

bool PressureCallbacks::call(std::uint64_t bytes) {
  if (Entry::current != nullptr) return false;
  std::unique_lock lock(mutex_);
  const auto entries = entries_;
  lock.unlock();
  bool called = false;
  for (const auto& known : entries) {
    if (const auto entry = known.lock()) called |= entry->call(bytes);
  }
  return called;
}

}  // namespace hoist::memory
