// Which of the requested ways of running a model are granted.
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "policy/rules.hpp"

namespace hoist {
namespace {

struct Ruling {
  bool is_granted;
  std::string why;
};

Ruling ruling_of(const policy::Stated<bool>& trait) {
  return {trait.value, std::string(trait.why())};
}

Ruling on_precision(const policy::Traits& traits, const ExecutionRequest& request) {
  if (request.native_fp16) return ruling_of(traits.native_fp16);
  if (traits.autocast.value && !request.autocast_available) {
    return {false, "the framework has no autocast for this device"};
  }
  return ruling_of(traits.autocast);
}

Ruling on_compiling(const policy::Traits& traits, const std::optional<policy::Version>& version) {
  const policy::Version& least = traits.compile_from.value;
  if (!traits.compile.value || (version && *version >= least)) return ruling_of(traits.compile);
  return {false, fmt::format("it needs version {} of the framework, and this is {}",
                             policy::format_version(least),
                             version ? policy::format_version(*version) : "not known")};
}

}  // namespace

ExecutionChoice Policy::execution(const ExecutionRequest& request) const {
  if (request.autocast && request.native_fp16) {
    fail(ErrorCode::invalid_argument, "autocast and native fp16 exclude each other; ask for one");
  }
  std::optional<policy::Version> version;
  if (!trim(request.framework_version).empty()) {
    version = policy::parse_version(request.framework_version);
  }

  ExecutionChoice choice;
  const std::string family = policy::family_named(request.family);
  const auto traits_on = [&](const std::string& backend) {
    return tables_->traits_in(
        {.device = {.backend = backend}, .family = family, .precision = choice.precision});
  };
  std::string backend = tables_->backend_named(request.backend);
  if (!request.requested_backend.empty()) {
    const std::string wanted = tables_->backend_named(request.requested_backend);
    if (wanted != backend && traits_on(wanted).judges_fallbacks.value) {
      choice.reasons.push_back(
          fmt::format("{} is judged as {}, which it stands in for", backend, wanted));
      backend = wanted;
    }
  }

  const auto grants = [&](std::string_view option, Ruling ruling, std::string_view fallback) {
    if (!request.in_framework) ruling = {false, "the model runs outside the framework"};
    const std::string subject = fmt::format("{} for {} on {}", option, quote(family), backend);
    choice.reasons.push_back(
        ruling.is_granted ? fmt::format("{} is granted: {}", subject, ruling.why)
                          : fmt::format("{} gives way to {}: {}", subject, fallback, ruling.why));
    if (!ruling.is_granted) choice.warnings.push_back(choice.reasons.back());
    return ruling.is_granted;
  };

  if (request.autocast || request.native_fp16) {
    const Precision wanted = request.autocast ? Precision::autocast : Precision::native_fp16;
    if (grants(name_of(wanted), on_precision(traits_on(backend), request), "fp32")) {
      choice.precision = wanted;
    }
  } else {
    choice.reasons.emplace_back("fp32 works everywhere");
  }

  if (request.compile) {
    const policy::Traits traits = traits_on(backend);
    choice.compiled = grants(fmt::format("compiling in {}", name_of(choice.precision)),
                             on_compiling(traits, version), "eager execution");
    choice.graph_capture = choice.compiled && traits.graph_capture.value;
    if (choice.compiled) {
      choice.reasons.push_back(fmt::format("it is compiled {} graph capture: {}",
                                           choice.graph_capture ? "with" : "without",
                                           traits.graph_capture.why()));
    }
  }
  return choice;
}

}  // namespace hoist
