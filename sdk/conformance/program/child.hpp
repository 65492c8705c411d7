#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace hoist::conformance {

/// The file descriptor to which a child writes its answer.
inline constexpr int answer_file = 3;

struct Ending {
  std::string answer;
  std::string mishap;  ///< how it crashed, hung or failed; empty after exit status 0
};

/// Runs this program again, and kills it at the deadline. What it prints goes to standard error.
Ending run_child(std::vector<std::string> arguments, std::chrono::duration<double> limit);

}  // namespace hoist::conformance
