#include "engine/control.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

#include "engine/ledger.hpp"
#include "engine/queue.hpp"
#include "engine/settings.hpp"

namespace hoist::drivers {
namespace {

const char* lend(std::string text) {
  thread_local std::string lent;
  lent = std::move(text);
  return lent.c_str();
}

/// Runs after the host's own exit handlers, since a double is never unloaded.
__attribute__((destructor)) void fail_process_on_findings() {
  const std::string leaks = setting("leaks") == "fail" ? live_objects() : "";
  const std::string findings = take_violations() + (leaks.empty() ? "" : "leaked:\n" + leaks);
  if (findings.empty()) return;
  std::fprintf(stderr, "%s: the driver's contract was broken\n%s", profile().variable,
               findings.c_str());
  std::fflush(nullptr);
  std::_Exit(70);
}

}  // namespace

extern "C" {

const char* double_set(const char* settings) {
  read_environment();
  try {
    apply_settings(settings);
    return nullptr;
  } catch (const std::invalid_argument& error) {
    return lend(error.what());
  }
}

void double_reset() {
  read_environment();
  reset_settings();
  reset_calls();
  revive_devices();
  hold_queues(false);
}

const char* double_take_violations() { return lend(take_violations()); }
const char* double_live_objects() { return lend(live_objects()); }
uint64_t double_count(const char* name) { return count(name); }

}  // extern "C"

}  // namespace hoist::drivers
