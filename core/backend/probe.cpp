// The child reports one line for each library that it had loaded, if the plugin found a device, and
// then a last line. A remembered verdict is a file of these lines:
//
//   hoist-probe 1
//   DIGEST OF THE CIRCUMSTANCES
//   IDENTITY PATH    (for each library)
//
// It is believed only if it equals the one made afresh, so damage to it costs just a probe.
#include "backend/probe.hpp"

#include <vector>

#include "backend/device.hpp"
#include "backend/table.hpp"
#include "base/cache_folder.hpp"
#include "base/environment.hpp"
#include "base/fail.hpp"
#include "base/file_identity.hpp"
#include "base/machine.hpp"
#include "base/process.hpp"
#include "base/shared_object.hpp"
#include "base/text.hpp"
#include "hoist/text.hpp"

namespace hoist::backend {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view last_line = "survived\n";

/// `lines` has a path on each of its lines, after whatever comes before the first '/'.
std::string verdict(const std::string& circumstances, std::string_view lines) {
  std::string libraries;
  for (const std::string_view line : split(lines, "\n")) {
    if (line.find('/') == std::string_view::npos) continue;
    const std::string_view path = line.substr(line.find('/'));
    libraries += fmt::format("{} {}\n", identity_of(path), path);
  }
  // The digest covers the list too, so that a file cut short is not taken for a shorter list.
  return fmt::format("hoist-probe 1\n{}\n{}", sha256_of_text(circumstances + libraries), libraries);
}

std::string last_words(std::string_view errors) {
  const std::string_view line = split(trim(errors), "\n").back();
  return line.empty() ? "" : fmt::format(", after saying {}", quote(line));
}

bool is_remembered(const fs::path& file, const std::string& circumstances) try {
  const std::string saved = read_small_file(file, mib);
  return saved == verdict(circumstances, saved);
} catch (const Error&) {
  return false;
}

}  // namespace

/// All but the libraries that decides what the plugin finds.
std::string Probe::circumstances(const std::vector<std::string>& arguments) const {
  std::string text = identity_of(arguments.front()) + identity_of(program_) + loader_state();
  for (const std::string& argument : arguments) text += argument + '\0';
  for (const std::string& prefix : settings_.probe_variables) {
    for (const auto& [name, value] : environment_variables(prefix)) {
      text += fmt::format("{}={}{}", name, value, '\0');
    }
  }
  return text;
}

void Probe::require_survival(const fs::path& plugin, const config::BackendOptions& options) const {
  std::vector<std::string> arguments{plugin};
  for (const auto& [key, value] : options) arguments.insert(arguments.end(), {key, value});
  const std::string now = circumstances(arguments);
  const fs::path file = path_in_cache("probes/" + sha256_of_text(plugin.native()).substr(0, 32));
  if (!file.empty() && is_remembered(file, now)) return;

  log_(LogLevel::debug, "probing {}", printable(plugin.native()));
  ChildOutcome outcome;
  try {
    if (const auto open = open_to_all(program_)) {
      fail(ErrorCode::bad_file, "any user could replace hoist-probe, since {} is writable by all",
           printable(open->native()));
    }
    outcome = run_child(program_, std::move(arguments), settings_.probe_timeout);
  } catch (const Error& error) {
    fail(ErrorCode::bad_file, "{}; to load plugins untried, set plugins.probe = false",
         error.what());
  }
  if (!outcome.report.ends_with(last_line)) {
    if (outcome.timed_out) {
      fail(ErrorCode::bad_file,
           "it hung while loading or discovering devices, and was given up after {} "
           "(plugins.probe_timeout)",
           format_duration(settings_.probe_timeout));
    }
    fail(ErrorCode::bad_file,
         "it crashed while loading or discovering devices: the process that tried it {}{}",
         outcome.ending, last_words(outcome.errors));
  }
  // One without a device is not remembered: the driver that it lacks may come at any time.
  if (!file.empty() && outcome.report != last_line) {
    save_in_cache(file, verdict(now, outcome.report), log_);
  }
}

void Probe::run_as_child(std::span<char* const> arguments) {
  become_disposable();
  std::string report;
  try {
    config::BackendOptions options;
    for (std::size_t i = 1; i + 1 < arguments.size(); i += 2) {
      options[arguments[i]] = arguments[i + 1];
    }
    const auto backend = std::make_shared<Backend>(
        load_table(arguments.front()), options,
        Environment{Log(LogLevel::off), processor_count(), usable_memory()});
    for (const Description& device : backend->devices()) {
      std::ignore = Device(backend, device.info.index, {}).free_bytes();
    }
    for (const fs::path& library : loaded_libraries()) report += library.string() + '\n';
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A clean refusal is survival too. The parent will hear the reason for itself.
  }
  report_and_exit(report.append(last_line));
}

}  // namespace hoist::backend
