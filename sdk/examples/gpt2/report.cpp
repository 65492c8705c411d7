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

}  // namespace

void print_text(const Report& report) {
  print_line(report.prompt + to_utf8(report.continuation));
  fmt::print(stderr, "\n{:.1f} tokens a second on {}{}, with {} of weights in {} of memory\n",
             tokens_per_second(report), report.device.id,
             report.device.simulated ? " (simulated)" : "",
             hoist::format_size(report.plan.model_bytes), hoist::format_size(report.peak_bytes));
}

void print_json(const Report& report) {
  const Json document{{"text", to_utf8(report.continuation)},
                      {"token_ids", report.new_tokens},
                      {"prompt_token_ids", report.prompt_tokens},
                      {"tokens_per_second", tokens_per_second(report)},
                      {"device", report.device.id},
                      {"simulated", report.device.simulated},
                      {"model_bytes", report.plan.model_bytes},
                      {"streamed_bytes", report.plan.streamed_bytes},
                      {"peak_bytes", report.peak_bytes}};
  print_line(document.dump());
}

}  // namespace gpt2
