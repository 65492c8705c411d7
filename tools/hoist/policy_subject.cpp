#include "policy_subject.hpp"

#include <fmt/core.h>

#include <sstream>
#include <utility>

#include "flags.hpp"
#include "hoist/runtime.hpp"
#include "job.hpp"

namespace hoist::cli {
namespace {

Subject real_subject(const Config& config, const std::optional<std::string>& id) {
  const Runtime runtime(config);
  const Device device = id ? runtime.device(*id) : runtime.best_device();
  return {runtime.policy(), device.profile(),
          fmt::format("{}, {}", device.info().id, label_of(device.info())), device.memory()};
}

}  // namespace

Flag backend_flag(std::optional<std::string>& backend) {
  return {.name = "--backend",
          .value = "NAME",
          .help = "The backend of a device that need not be here",
          .take = store_name(backend),
          .choices = {"cpu", "cuda", "rocm", "xpu", "metal", "directml"}};
}

Flag role_flag(Role& role) {
  return {.name = "--role",
          .value = "ROLE",
          .help = "main (the default), text_encoder or decoder",
          .take = store_parsed(role, parse_role),
          .choices = {"main", "text_encoder", "decoder"}};
}

Flag size_flag(std::string name, std::string help, std::optional<std::uint64_t>& size) {
  return {.name = std::move(name),
          .value = "SIZE",
          .help = std::move(help),
          .take = [&size](const std::string& text) { size = parse_size(text); }};
}

Take append_dtypes_to(std::vector<DType>& dtypes) {
  return [&dtypes](const std::string& text) {
    std::istringstream list(text + ',');
    for (std::string name; std::getline(list >> std::ws, name, ',');) {
      dtypes.push_back(parse_dtype(name));
    }
  };
}

std::vector<Flag> SubjectRequest::flags() {
  const auto as_written = [](const std::string& text) { return text; };
  return {{.name = "--device",
           .value = "ID",
           .help = "A device of this machine (default: the best one)",
           .take = store_name(device),
           .offer = Offer::devices},
          backend_flag(backend),
          {.name = "--name",
           .value = "TEXT",
           .help = "Its name, such as \"GeForce GTX 1650\"",
           .take = store_parsed(name, as_written)},
          {.name = "--arch",
           .value = "ARCH",
           .help = "Its architecture, such as 7.5 or gfx1100",
           .take = store_parsed(architecture, as_written)},
          {.name = "--reports",
           .value = "TYPES",
           .help = "The dtypes that it reports, such as f32,f16",
           .take = append_dtypes_to(dtypes),
           .repeatable = true},
          {.name = "--shared-memory",
           .help = "It shares the host's memory",
           .take = turn_on(shares_host_memory)},
          size_flag("--free", "The device's free memory", free_bytes),
          {.name = "--mode",
           .value = "MODE",
           .help = "The device's mode: high, normal, low, none, shared or disabled",
           .take = store_parsed(mode, parse_mode),
           .choices = {"high", "normal", "low", "none", "shared", "disabled"}}};
}

Subject SubjectRequest::resolve(const Config& config, bool needs_free_bytes) const {
  if (device && backend) refuse("give --device or --backend, not both");
  if (!backend && (name || architecture || !dtypes.empty() || shares_host_memory)) {
    refuse("--name, --arch, --reports and --shared-memory describe a device, so need --backend");
  }
  if (backend && needs_free_bytes && !free_bytes) refuse("--backend needs --free SIZE");

  Subject subject = backend ? Subject{Policy(config),
                                      {*backend, name.value_or(""), architecture.value_or(""), 0,
                                       dtypes, shares_host_memory},
                                      fmt::format("{}{}{} (described)", *backend, name ? ", " : "",
                                                  name.value_or(""))}
                            : real_subject(config, device);
  subject.device.free_bytes = free_bytes.value_or(subject.device.free_bytes);
  subject.device.mode = mode.value_or(subject.device.mode);
  return subject;
}

}  // namespace hoist::cli
