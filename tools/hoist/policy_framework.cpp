// `hoist policy attention` and `execution`: what a framework should do on a device.
#include <algorithm>
#include <memory>
#include <sstream>

#include "commands.hpp"
#include "console.hpp"
#include "flags.hpp"
#include "policy_answer.hpp"
#include "policy_subject.hpp"

namespace hoist::cli {
namespace {

struct AttentionQuestion {
  SubjectRequest subject;
  InstalledKernels installed;
  Role role = Role::main;

  void install(const std::string& text) {
    std::istringstream list(text + ',');
    for (std::string item; std::getline(list, item, ',');) {
      const std::size_t end = std::min(item.find('='), item.size());
      installed[item.substr(0, end)] =
          item.substr(std::min(item.find_first_not_of('=', end), item.size()));
    }
  }
};

struct ExecutionQuestion {
  std::optional<std::string> backend;
  ExecutionRequest request;
  bool lacks_autocast = false;
  bool is_outside = false;

  void ask_for(const std::string& precision) {
    request.autocast |= parse_precision(precision) == Precision::autocast;
    request.native_fp16 |= parse_precision(precision) == Precision::native_fp16;
  }
};

std::string answer_attention(const AttentionQuestion& asked, const Context& context) {
  const Subject subject = asked.subject.resolve(context.config, false);
  const AttentionChoice choice =
      subject.policy.attention(subject.device, asked.installed, asked.role);
  return Answer()
      .word("device", "Device", subject.label)
      .words("kernels", "Kernels", choice.kernels)
      .words("framework_order", "In the framework", choice.framework_order)
      .with(choice.reasons, context);
}

std::string answer_execution(const ExecutionQuestion& asked, const Context& context) {
  ExecutionRequest request = asked.request;
  request.backend = asked.backend.value_or("");
  request.autocast_available = !asked.lacks_autocast;
  request.in_framework = !asked.is_outside;
  const ExecutionChoice choice = Policy(context.config).execution(request);
  Reasons reasons = choice.reasons;
  if (!context.json) {
    for (const std::string& warning : choice.warnings) {
      write_warning(warning);
      std::erase(reasons, warning);
    }
  }
  return Answer()
      .word("precision", "Precision", name_of(choice.precision))
      .flag("compiled", "Compiled", choice.compiled)
      .flag("graph_capture", "Graph capture", choice.graph_capture)
      .field("warnings", choice.warnings)
      .with(reasons, context);
}

}  // namespace

Command policy_attention_command() {
  const auto asked = std::make_shared<AttentionQuestion>();
  const std::vector<Flag> own{
      {.name = "--installed",
       .value = "KERNEL[=VERSION]",
       .help = "What is there: sparge, sage, xformers or framework, or several with commas",
       .take = [asked](const std::string& text) { asked->install(text); },
       .required = true,
       .repeatable = true,
       .choices = {"sparge", "sage", "xformers", "framework"}},
      role_flag(asked->role)};
  return {.name = "policy attention",
          .summary = "Say which attention kernels a device should use",
          .examples = {{"For a decoder on a card that is not here",
                        "hoist policy attention --backend cuda --arch 12.0 --role decoder "
                        "--installed sparge,xformers=0.0.18,framework"}},
          .flags = own + asked->subject.flags(),
          .run = [asked](const Context& context) { return answer_attention(*asked, context); }};
}

Command policy_execution_command() {
  const auto asked = std::make_shared<ExecutionQuestion>();
  const auto as_written = [](const std::string& text) { return text; };
  Flag backend = backend_flag(asked->backend);
  backend.help = "The backend that the model runs on";
  backend.required = true;
  return {.name = "policy execution",
          .summary = "Say which precision and compiling a model is granted",
          .details = "What no table lists as verified gives way to fp32 or to eager execution.",
          .examples = {{"For a separation model on an NVIDIA card",
                        "hoist policy execution --backend cuda --family bs_roformer "
                        "--precision native_fp16 --compile --framework-version 2.6.0"}},
          .flags = {backend,
                    {.name = "--family",
                     .value = "NAME",
                     .help = "The model's family (default: unknown)",
                     .take = store_parsed(asked->request.family, as_written)},
                    {.name = "--precision",
                     .value = "WHICH",
                     .help = "fp32 (the default), autocast or native_fp16",
                     .take = [asked](const std::string& text) { asked->ask_for(text); },
                     .choices = {"fp32", "autocast", "native_fp16"}},
                    {.name = "--compile",
                     .help = "Ask for it to be compiled",
                     .take = turn_on(asked->request.compile)},
                    {.name = "--framework-version",
                     .value = "VERSION",
                     .help = "Such as 2.6.0+cu124",
                     .take = store_name(asked->request.framework_version)},
                    {.name = "--requested-backend",
                     .value = "NAME",
                     .help = "The backend that it fell back from",
                     .take = store_name(asked->request.requested_backend)},
                    {.name = "--no-autocast",
                     .help = "The framework has no autocast for the device",
                     .take = turn_on(asked->lacks_autocast)},
                    {.name = "--outside-framework",
                     .help = "Another engine runs the model",
                     .take = turn_on(asked->is_outside)}},
          .run = [asked](const Context& context) { return answer_execution(*asked, context); }};
}

}  // namespace hoist::cli
