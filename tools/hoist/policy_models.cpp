// `hoist policy dtypes` and `placement`: how a device should hold a model.
#include <cctype>
#include <cmath>
#include <memory>
#include <string_view>

#include "commands.hpp"
#include "flags.hpp"
#include "hoist/runtime.hpp"
#include "policy_answer.hpp"
#include "policy_subject.hpp"

namespace hoist::cli {
namespace {

struct ModelQuestion {
  SubjectRequest subject;
  ModelProfile model;
  std::optional<std::uint64_t> bytes;
  std::optional<std::uint64_t> host_free_bytes;
};

/// "860000000", "860M", "2.6B" or "12e9".
std::uint64_t parse_parameters(const std::string& text) try {
  const auto suffix =
      static_cast<char>(std::tolower(text.empty() ? 0 : static_cast<unsigned char>(text.back())));
  const std::size_t power = std::string_view(" kmbt").find(suffix);
  const bool has_suffix = power != std::string_view::npos;
  const double count = parse_number(text.substr(0, text.size() - (has_suffix ? 1 : 0)), 0.0, 1e15) *
                       std::pow(1000, has_suffix ? power : 0);
  if (count > 1e15 || std::abs(count - std::round(count)) > 0.01) refuse("no count");
  return static_cast<std::uint64_t>(std::round(count));
} catch (const Error&) {
  refuse(fmt::format("\"{}\" is not a count up to 1e15, such as 860000000, 860M or 2.6B", text));
}

std::string answer_dtypes(const ModelQuestion& asked, const Context& context) {
  const Subject subject = asked.subject.resolve(context.config, true);
  const DTypeChoice choice = subject.policy.dtypes(subject.device, asked.model);
  return Answer()
      .word("device", "Device", subject.label)
      .word("weight_dtype", "Weights", name_of(choice.weight_dtype))
      .word("compute_dtype", "Computed in", name_of(choice.compute_dtype))
      .word("decoder_dtype", "Decoder", name_of(choice.decoder_dtype))
      .word("text_encoder_dtype", "Text encoder", name_of(choice.text_encoder_dtype))
      .flag("fp8_compute", "fp8 compute", choice.fp8_compute)
      .flag("tf32", "TF32", choice.tf32)
      .flag("tensor_cores", "Tensor cores", choice.tensor_cores)
      .flag("tune_convolutions", "Tune convolutions", choice.tune_convolutions)
      .with(choice.reasons, context);
}

std::string answer_placement(const ModelQuestion& asked, const Context& context) {
  const Subject subject = asked.subject.resolve(context.config, true);
  const PlacementChoice choice = subject.policy.placement(
      subject.device, {.role = asked.model.role, .bytes = asked.bytes.value_or(0)},
      asked.host_free_bytes ? *asked.host_free_bytes
                            : Runtime(context.config).host_memory().free_bytes);
  return Answer()
      .word("device", "Device", subject.label)
      .word("runs_on", "Runs on", name_of(choice.runs_on))
      .word("rests_on", "Rests on", name_of(choice.rests_on))
      .word("first_loaded_to", "First loaded to", name_of(choice.first_loaded_to))
      .word("results_rest_on", "Results rest on", name_of(choice.results_rest_on))
      .with(choice.reasons, context);
}

}  // namespace

Command policy_dtypes_command() {
  const auto asked = std::make_shared<ModelQuestion>();
  const std::vector<Flag> own{{.name = "--params",
                               .value = "N",
                               .help = "The model's parameters: 860000000, 860M or 2.6B",
                               .take = store_parsed(asked->model.parameters, parse_parameters),
                               .required = true},
                              role_flag(asked->model.role),
                              {.name = "--tolerates",
                               .value = "TYPES",
                               .help = "The dtypes that the model works in, such as bf16,f32",
                               .take = append_dtypes_to(asked->model.tolerates),
                               .repeatable = true},
                              {.name = "--request",
                               .value = "TYPE",
                               .help = "A dtype to hold the weights in, if it can be granted",
                               .take = store_parsed(asked->model.requested, parse_dtype),
                               .choices = {"f32", "f16", "bf16", "f8_e4m3fn", "f8_e5m2"}}};
  return {.name = "policy dtypes",
          .summary = "Say which dtypes suit a model on a device",
          .examples = {{"For the best device here", "hoist policy dtypes --params 2.6B"},
                       {"For a card that is not here",
                        "hoist policy dtypes --backend cuda --name 'GTX 1650' --arch 7.5 "
                        "--free 4GiB --params 860M"}},
          .flags = own + asked->subject.flags(),
          .run = [asked](const Context& context) { return answer_dtypes(*asked, context); }};
}

Command policy_placement_command() {
  const auto asked = std::make_shared<ModelQuestion>();
  Flag size = size_flag("--size", "The model's size as it is held", asked->bytes);
  size.required = true;
  const std::vector<Flag> own{
      size, role_flag(asked->model.role),
      size_flag("--host-free", "The host's free memory (default: this one's)",
                asked->host_free_bytes)};
  return {.name = "policy placement",
          .summary = "Say where a model runs, rests and is first loaded to",
          .examples = {{"For a text encoder on the best device here",
                        "hoist policy placement --role text_encoder --size 9GiB"}},
          .flags = own + asked->subject.flags(),
          .run = [asked](const Context& context) { return answer_placement(*asked, context); }};
}

}  // namespace hoist::cli
