#pragma once

#include <hoist/split.hpp>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "folder.hpp"

namespace gpt2 {

struct StageReport {
  std::string device;
  bool simulated = false;
  hoist::Interval steps;
  std::uint64_t streamed_bytes = 0;
  std::uint64_t peak_bytes = 0;
  std::optional<int> rank{};  ///< under mpirun
};

std::vector<StageReport> report_stages(const hoist::SplitPlan& plan,
                                       const std::vector<hoist::Device>& devices);

struct Report {
  std::string prompt;
  std::span<const Token> prompt_tokens;
  std::string continuation;  ///< bytes; what is not UTF-8 is printed as U+FFFD
  std::span<const Token> new_tokens;
  hoist::Seconds elapsed;  ///< loading the weights included
  std::uint64_t model_bytes;
  std::vector<StageReport> stages;  ///< one for each device
};

/// The text on standard output, and the figures on standard error.
void print_text(const Report& report);
void print_json(const Report& report);

}  // namespace gpt2
