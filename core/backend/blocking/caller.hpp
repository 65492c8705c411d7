#pragma once

#include <cstring>
#include <functional>
#include <future>
#include <memory>

#include "hoist/plugin.h"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/worker_queue.hpp"

namespace hoist::backend::blocking {

/// Calls the hooks of one blocking instance: directly, or on its one thread if it asked for that.
class Caller {
 public:
  explicit Caller(const hoist_plugin& plugin)
      : table(plugin),
        thread_((plugin.flags & HOIST_PLUGIN_SINGLE_THREADED) != 0
                    ? std::make_unique<plugin::WorkerQueue>()
                    : nullptr) {}

  void run(const std::function<void()>& body) const {
    if (!thread_) return body();
    const auto task = std::make_shared<std::packaged_task<void()>>(std::cref(body));
    std::future<void> done = task->get_future();
    thread_->push([task] { (*task)(); });
    done.get();
  }

  /// For a hook whose last parameter is a message. Its failure passes on unchanged.
  template <class Hook, class... Args>
  void call(Hook hook, Args... args) const {
    hoist_message message;
    message.text[0] = '\0';
    hoist_status status = HOIST_FAILED;
    run([&] { status = hook(args..., &message); });
    if (status != HOIST_OK) {
      throw plugin::Error(status, {message.text, strnlen(message.text, sizeof message.text)});
    }
  }

  const hoist_plugin table;

 private:
  std::unique_ptr<plugin::WorkerQueue> thread_;
};

}  // namespace hoist::backend::blocking
