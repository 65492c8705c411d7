#include "report.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cstdio>
#include <system_error>

namespace gpt2 {
namespace {

using Json = nlohmann::ordered_json;

/// The JSON writer replaces broken characters the way Unicode recommends, as transformers does.
std::string to_utf8(const std::string& bytes) {
  return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
}

double tokens_per_second(const Report& report) {
  return static_cast<double>(report.new_tokens.size()) / report.elapsed.count();
}

void print_line(const std::string& line) {
  fmt::print("{}\n", line);
  if (std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
}

/// The stages as one: "sim:0 + sim:1", and their sums.
StageReport total_of(const Report& report) {
  StageReport total;
  for (const StageReport& stage : report.stages) {
    total.device += (total.device.empty() ? "" : " + ") + stage.device;
    if (stage.rank) total.device += fmt::format(" of rank {}", *stage.rank);
    total.simulated = total.simulated || stage.simulated;
    total.streamed_bytes += stage.streamed_bytes;
    total.peak_bytes += stage.peak_bytes;
  }
  return total;
}

}  // namespace

std::vector<StageReport> report_stages(const hoist::SplitPlan& plan,
                                       const std::vector<hoist::Device>& devices) {
  std::vector<StageReport> stages;
  stages.reserve(devices.size());
  for (const hoist::Device& device : devices) {
    const hoist::StagePlan& stage = plan.stages[stages.size()];
    stages.push_back({stage.device, device.info().simulated, stage.steps, stage.streamed_bytes,
                      device.memory().peak_bytes});
  }
  return stages;
}

void print_text(const Report& report) {
  const StageReport total = total_of(report);
  print_line(report.prompt + to_utf8(report.continuation));
  fmt::print(stderr, "\n{:.1f} tokens a second on {}{}, with {} of weights in {} of memory\n",
             tokens_per_second(report), total.device, total.simulated ? " (simulated)" : "",
             hoist::format_size(report.model_bytes), hoist::format_size(total.peak_bytes));
}

void print_json(const Report& report) {
  const StageReport total = total_of(report);
  Json stages = Json::array();
  for (const StageReport& stage : report.stages) {
    stages.push_back({{"device", stage.device},
                      {"first_step", stage.steps.first},
                      {"steps", stage.steps.count},
                      {"streamed_bytes", stage.streamed_bytes},
                      {"peak_bytes", stage.peak_bytes}});
    if (stage.rank) stages.back()["rank"] = *stage.rank;
  }
  const Json document{{"text", to_utf8(report.continuation)},
                      {"token_ids", report.new_tokens},
                      {"prompt_token_ids", report.prompt_tokens},
                      {"tokens_per_second", tokens_per_second(report)},
                      {"device", total.device},
                      {"simulated", total.simulated},
                      {"model_bytes", report.model_bytes},
                      {"streamed_bytes", total.streamed_bytes},
                      {"peak_bytes", total.peak_bytes},
                      {"stages", stages}};
  print_line(document.dump());
}

}  // namespace gpt2
