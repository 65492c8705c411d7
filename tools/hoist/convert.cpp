#include "hoist/convert.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "commands.hpp"
#include "console.hpp"
#include "hoist/error.hpp"
#include "hoist/text.hpp"
#include "job.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {
namespace {

bool is_named(const TensorInfo& tensor, const std::string& pattern) {
  return tensor.name == pattern || fnmatch(pattern.c_str(), tensor.name.c_str(), 0) == 0;
}

/// A pattern that is mistyped would otherwise cost a whole conversion.
void check_patterns(const Checkpoint& checkpoint, const std::vector<std::string>& patterns) {
  for (const std::string& pattern : patterns) {
    const auto is_kept = [&](const TensorInfo& tensor) {
      return checkpoint.role_of(tensor) == TensorRole::weight && is_named(tensor, pattern);
    };
    if (std::ranges::any_of(checkpoint.tensors(), is_kept)) continue;
    throw Error(ErrorCode::invalid_argument,
                fmt::format(R"(--keep: "{}" matches no weight; a pattern covers a whole name, )"
                            R"(as "*embed*" does)",
                            pattern));
  }
}

ConvertResult convert_with_progress(const Checkpoint& checkpoint, const Arguments& arguments) {
  ProgressBar bar;
  const auto keep = [&](const TensorInfo& tensor) {
    return std::ranges::any_of(
        arguments.kept, [&](const std::string& pattern) { return is_named(tensor, pattern); });
  };
  return hoist::convert(
      checkpoint, arguments.out, arguments.target,
      {.keep = keep, .on_progress = [&](double done) { bar.show("converting", done); }});
}

std::string text_of(const ConvertReport& report) {
  return fmt::format("{}: {}; {} converted and {} copied\n", printable(report.path),
                     format_size(report.result.file_bytes),
                     count_of(report.result.converted, "tensor"), report.result.copied);
}

}  // namespace

std::string convert(const Arguments& arguments, const Config& /*config*/) {
  if (arguments.out.ends_with(".gguf")) {
    throw Error(ErrorCode::invalid_argument,
                arguments.out + ": convert writes safetensors, not GGUF; give another name");
  }
  const Checkpoint checkpoint = open_checkpoint(arguments.model);
  check_patterns(checkpoint, arguments.kept);
  const ConvertReport report{arguments.out, convert_with_progress(checkpoint, arguments)};
  for (const std::string& warning : report.result.warnings) write_warning(warning);
  return arguments.json ? json_of(report) : text_of(report);
}

}  // namespace hoist::cli
