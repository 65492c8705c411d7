#pragma once

#include <condition_variable>
#include <optional>
#include <thread>

#include "hoist/units.hpp"

namespace hoist::residency {

class Residency;

/// Unloads models that have gone unused for a time. It looks four times in that time, so that
/// leases need not read a clock, and sleeps while nothing is loaded.
class IdleWatch {
 public:
  IdleWatch(Residency& residency, std::optional<Seconds> timeout)
      : residency_(residency), timeout_(timeout) {}
  IdleWatch(const IdleWatch&) = delete;
  IdleWatch& operator=(const IdleWatch&) = delete;
  ~IdleWatch() { stop(); }

  /// A model has taken memory. Needs the residency's lock.
  void wake();
  void stop() noexcept;

 private:
  void run();

  Residency& residency_;
  const std::optional<Seconds> timeout_;

  // Guarded by the residency's mutex.
  std::condition_variable woken_;
  bool has_stopped_ = false;
  std::thread thread_;
};

}  // namespace hoist::residency
