#include "memory/pressure.hpp"

#include <utility>

namespace hoist::memory {

struct PressureCallbacks::Entry {
  Callback callback;
  std::recursive_mutex mutex;  // guards the flags, and is held during a call
  bool is_running = false;
  bool is_removed = false;

  bool call(std::uint64_t bytes) {
    const std::lock_guard lock(mutex);
    if (is_running || is_removed) return false;
    is_running = true;
    const std::unique_ptr<bool, void (*)(bool*)> clear(&is_running,
                                                       [](bool* flag) { *flag = false; });
    callback(bytes);
    return true;
  }
};

std::shared_ptr<const void> PressureCallbacks::add(Callback callback) {
  const auto entry = std::make_shared<Entry>();
  entry->callback = std::move(callback);
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [](const auto& known) { return known.expired(); });
  entries_.push_back(entry);
  return {entry.get(), [entry](const void*) {
            const std::lock_guard no_call(entry->mutex);
            entry->is_removed = true;
          }};
}

bool PressureCallbacks::call(std::uint64_t bytes) {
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
