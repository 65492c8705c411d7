#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hoist/units.hpp"

namespace hoist {

/// The descriptor that a child run by `run_child` reports on. Its input and output lead nowhere.
inline constexpr int report_descriptor = 3;

struct ChildOutcome {
  std::string report;
  std::string errors;  ///< the end of what it wrote to standard error
  bool timed_out = false;
  /// How it ended, as in "was killed by SIGSEGV"; "ended" if the application reaps children itself.
  std::string ending;
};

/// Runs a program until it ends or the time is up, and then kills it. Uses posix_spawn, since a
/// fork would copy the page tables of a large application. Throws if it cannot be started.
ChildOutcome run_child(const std::filesystem::path& program, std::vector<std::string> arguments,
                       Seconds timeout);

/// In such a child: makes a crash leave no core file, and ends the child with its parent.
void become_disposable();
/// In such a child: sends the report and ends at once, without exit handlers.
[[noreturn]] void report_and_exit(const std::string& report);

}  // namespace hoist
