#include "hoist/convert.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <memory>

#include "commands.hpp"
#include "console.hpp"
#include "context.hpp"
#include "flags.hpp"
#include "hoist/error.hpp"
#include "hoist/text.hpp"
#include "interruption.hpp"
#include "job.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {
namespace {

struct ConvertRequest {
  std::string model;
  std::string out;
  std::string target;             ///< a dtype or a layout
  std::vector<std::string> kept;  ///< patterns of names
};

struct ConvertReport {
  std::string path;
  ConvertResult result;
};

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

ConvertResult convert_with_progress(const Checkpoint& checkpoint, const ConvertRequest& asked) {
  // On some file systems the draft has a name, and the conversion must get to remove it.
  const Interruption interruption({}, Seconds(2));
  ProgressBar bar;
  const auto keep = [&](const TensorInfo& tensor) {
    return std::ranges::any_of(
        asked.kept, [&](const std::string& pattern) { return is_named(tensor, pattern); });
  };
  const auto on_progress = [&](const Progress& done) {
    bar.show("converting", done.share());
    return !Interruption::has_come();
  };
  return hoist::convert(checkpoint, asked.out, asked.target,
                        {.keep = keep, .on_progress = on_progress});
}

std::string text_of(const ConvertReport& report) {
  return fmt::format("{}: {}; {} converted and {} copied\n", printable(report.path),
                     format_size(report.result.file_bytes),
                     count_of(report.result.converted, "tensor"), report.result.copied);
}

Json json_of(const ConvertReport& report) {
  return {{"path", report.path},
          {"bytes", report.result.file_bytes},
          {"converted", report.result.converted},
          {"copied", report.result.copied},
          {"warnings", report.result.warnings}};
}

std::string convert_model(const ConvertRequest& asked, const Context& context) {
  if (asked.out.ends_with(".gguf")) {
    throw Error(ErrorCode::invalid_argument,
                asked.out + ": convert writes safetensors, not GGUF; give another name");
  }
  const Checkpoint checkpoint = open_checkpoint(asked.model);
  check_patterns(checkpoint, asked.kept);
  const ConvertReport report{asked.out, convert_with_progress(checkpoint, asked)};
  for (const std::string& warning : report.result.warnings) write_warning(warning);
  return context.json ? json_of(report).document() : text_of(report);
}

}  // namespace

Command convert_command() {
  const auto asked = std::make_shared<ConvertRequest>();
  return {
      .name = "convert",
      .summary = "Write a model in another dtype or layout",
      .details = "OUT appears only when it is whole, so a failure leaves what was there before.",
      .examples = {{"Halve a model of f32",
                    "hoist convert model.safetensors half.safetensors --to bf16"},
                   {"Quantize all but the embeddings",
                    "hoist convert model.safetensors q8.safetensors --to q8_0 --keep '*embed*'"}},
      .flags = {model_argument(asked->model),
                {.name = "OUT",
                 .help = "The safetensors file to write",
                 .take = store_name(asked->out),
                 .required = true,
                 .offer = Offer::files},
                {.name = "--to",
                 .value = "DTYPE_OR_LAYOUT",
                 .help = "f32, f16, bf16, f8_e4m3fn or f8_e5m2; or, with scales, float8_e4m3fn, "
                         "float8_e5m2, int8_tensorwise, mxfp8, nvfp4, q8_0 or q4_0",
                 .take = store_name(asked->target),
                 .required = true,
                 .choices = {"f32", "f16", "bf16", "f8_e4m3fn", "f8_e5m2", "float8_e4m3fn",
                             "float8_e5m2", "int8_tensorwise", "mxfp8", "nvfp4", "q8_0", "q4_0"}},
                {.name = "--keep",
                 .value = "PATTERN",
                 .help = R"(Leave weights such as "*embed*" as they are)",
                 .take = append_to(asked->kept),
                 .repeatable = true}},
      .run = [asked](const Context& context) { return convert_model(*asked, context); }};
}

}  // namespace hoist::cli
