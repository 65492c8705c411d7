// hoist-conform: runs the backend suite on a plugin, each case in a process of its own.
#include <getopt.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cstdio>
#include <optional>
#include <stdexcept>

#include "child.hpp"
#include "hoist/conformance.hpp"

namespace hoist::conformance {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* usage = R"(usage: hoist-conform PLUGIN_FILE [OPTION]...
Checks a plugin against the rules of hoist/plugin.h, on each of its devices.

  --option KEY=VALUE  hands the plugin an option, as [backends.NAME] does; repeatable
  --device INDEX      checks only this device
  --case START        runs only the cases whose names begin so
  --timeout SECONDS   for each case (60)
  --json              prints one JSON document

Exit status: 0 if no case failed, 1 if one did or there is no device, 2 for bad usage.
)";

struct Request {
  std::string plugin;
  Host::Options options;
  std::optional<std::uint32_t> device;
  std::string only;
  std::uint32_t seconds = 60;
  bool json = false;
  bool help = false;
  bool is_child = false;
};

/// Under the name by which the user ran it, which may be `hoist`.
void complain(const std::string& why) {
  std::fprintf(stderr, "%s: error: %s\n", program_invocation_short_name, why.c_str());
}

std::uint32_t whole_number(const std::string& flag, std::string_view text) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc{} && end == text.end()) return value;
  throw std::invalid_argument(flag + " takes a whole number, not \"" + std::string(text) + '"');
}

Request parse(int count, char** words) {
  const std::array<option, 8> flags{{{"option", required_argument, nullptr, 'o'},
                                     {"device", required_argument, nullptr, 'd'},
                                     {"case", required_argument, nullptr, 'c'},
                                     {"timeout", required_argument, nullptr, 't'},
                                     {"json", no_argument, nullptr, 'j'},
                                     {"help", no_argument, nullptr, 'h'},
                                     {"child", no_argument, nullptr, 'C'},
                                     {}}};
  Request request;
  for (int flag = 0; (flag = getopt_long(count, words, "h", flags.data(), nullptr)) != -1;) {
    const std::string value = optarg != nullptr ? optarg : "";
    const std::size_t equals = value.find('=');
    switch (flag) {
      case 'o':
        if (equals == std::string::npos) throw std::invalid_argument("--option takes KEY=VALUE");
        request.options.emplace_back(value.substr(0, equals), value.substr(equals + 1));
        break;
      case 'd': request.device = whole_number("--device", value); break;
      case 'c': request.only = value; break;
      case 't': request.seconds = whole_number("--timeout", value); break;
      case 'j': request.json = true; break;
      case 'h': request.help = true; return request;
      case 'C': request.is_child = true; break;
      default: throw std::invalid_argument("see --help");
    }
  }
  if (count - optind != 1) throw std::invalid_argument("give one plugin file; see --help");
  if (request.seconds == 0) throw std::invalid_argument("--timeout must be at least 1");
  request.plugin = words[optind];
  return request;
}

std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json verdict(const Result& result) {
  constexpr std::array names{"passed", "failed", "skipped"};
  return {{"status", names.at(static_cast<std::size_t>(result.verdict))},
          {"rule", result.rule},
          {"reason", result.reason}};
}

/// The count of devices, or why there are none. Other faults are left for the cases to name.
Json count_devices(const Target& target) {
  const hoist_plugin* plugin = target.plugin;
  if (const Result table = check_table(plugin); table.verdict == Verdict::failed) {
    return verdict(table);
  }
  hoist_backend* backend = nullptr;
  std::uint32_t devices = 0;
  hoist_message message{};
  const hoist_status status = plugin->backend_start(target.host, &backend, &devices, &message);
  message.text[sizeof message.text - 1] = '\0';
  if (status == HOIST_OK) plugin->backend_shutdown(backend);
  if (status == HOIST_INVALID_ARGUMENT && target.host->option_count > 0) {
    return {{"refused", message.text}};
  }
  if (status == HOIST_UNAVAILABLE) return {{"devices", 0}, {"reason", message.text}};
  return {{"devices", std::max(devices, 1U)}};
}

Json answer_parent(const Request& request, const Host& host) {
  Target target;
  try {
    target.plugin = load_plugin(request.plugin);
  } catch (const std::runtime_error& error) {
    return {{"refused", error.what()}};
  }
  target.host = host.get();
  target.device = request.device.value_or(0);
  for (const Case& one : cases()) {
    if (one.name == request.only) return verdict(one.run(target));
  }
  // Hoist goes by the file's name, and refuses a table that has another.
  const std::string leaf = request.plugin.substr(request.plugin.rfind('/') + 1);
  if (check_table(target.plugin).verdict != Verdict::failed && leaf.starts_with("libhoist-") &&
      leaf != std::string("libhoist-") + target.plugin->name + ".so") {
    return verdict(
        {Verdict::failed, "start",
         leaf + " calls itself \"" + target.plugin->name + "\", so Hoist would reject it"});
  }
  return count_devices(target);
}

/// A child's answer, or a failure of `rule` if it came to a bad end.
Json ask_child(const Request& request, std::uint32_t device, std::string_view name,
               std::string_view rule) {
  std::vector<std::string> words{"hoist-conform", "--child", "--case=" + std::string(name),
                                 "--device=" + std::to_string(device)};
  for (const auto& [key, value] : request.options) {
    words.push_back(std::string("--option=").append(key).append("=").append(value));
  }
  words.insert(words.end(), {"--", request.plugin});
  const Ending ending = run_child(words, std::chrono::seconds(request.seconds));
  Json answer = Json::parse(ending.answer, nullptr, false);
  if (answer.is_object() && (ending.mishap.empty() || answer.value("status", "") == "failed")) {
    return answer;
  }
  const std::string mishap = ending.mishap.empty() ? "it called exit" : ending.mishap;
  return verdict({Verdict::failed, std::string(rule), mishap});
}

class Report {
 public:
  explicit Report(const Request& request) : quiet_(request.json) {
    json_["plugin"] = request.plugin;
  }

  void add(std::uint32_t device, std::string_view name, const Json& answer) {
    const std::string status = answer["status"];
    const std::string rule = answer["rule"];
    const std::string reason = answer["reason"];
    json_[status] = count(status) + 1;
    json_["cases"].push_back({{"name", name}, {"device", device}});
    json_["cases"].back().update(answer);
    if (quiet_) return;
    const std::string detail = rule.empty() ? reason : '[' + rule + "] " + reason;
    std::printf("%-7s  device %u  %s%s%s\n", status.c_str(), device, std::string(name).c_str(),
                detail.empty() ? "" : ": ", detail.c_str());
    std::fflush(stdout);
  }

  void note_unavailable(const std::string& reason) {
    json_["unavailable"] = reason;
    complain("there is no device to check: " + reason);
  }

  /// Returns the exit status.
  [[nodiscard]] int finish() const {
    if (quiet_) {
      std::puts(to_text(json_, 2).c_str());
    } else {
      std::printf("%d passed, %d failed, %d skipped\n", count("passed"), count("failed"),
                  count("skipped"));
    }
    return count("failed") > 0 || json_.contains("unavailable") ? 1 : 0;
  }

 private:
  [[nodiscard]] int count(const std::string& status) const { return json_[status]; }

  bool quiet_;
  Json json_{
      {"plugin", ""}, {"passed", 0}, {"failed", 0}, {"skipped", 0}, {"cases", Json::array()}};
};

int conform(const Request& request) {
  const auto chosen = [&](const Case& one) { return one.name.starts_with(request.only); };
  if (std::ranges::none_of(cases(), chosen)) {
    throw std::invalid_argument("no case begins with \"" + request.only + '"');
  }
  Report report(request);
  const Json found = ask_child(request, 0, "", "start");
  if (found.contains("refused")) throw std::invalid_argument(found["refused"].get<std::string>());
  const auto devices = found.value("devices", 0U);
  if (found.contains("status")) {
    report.add(0, "start_finds_devices", found);
  } else if (devices == 0) {
    report.note_unavailable(found["reason"]);
  } else if (request.device >= devices) {
    throw std::invalid_argument("--device must be below " + std::to_string(devices));
  }
  for (std::uint32_t device = 0; device < devices; ++device) {
    if (request.device.value_or(device) != device) continue;
    for (const Case& one : cases()) {
      if (chosen(one))
        report.add(device, one.name, ask_child(request, device, one.name, one.rule()));
    }
  }
  return report.finish();
}

int run(const Request& request) {
  if (request.help) return std::fputs(usage, stdout) < 0 ? 1 : 0;
  if (!request.is_child) return conform(request);
  const std::string answer = to_text(answer_parent(request, Host(request.options)));
  return write(answer_file, answer.data(), answer.size()) < 0 ? 1 : 0;
}

}  // namespace
}  // namespace hoist::conformance

int main(int count, char** words) {
  try {
    return hoist::conformance::run(hoist::conformance::parse(count, words));
  } catch (const std::exception& error) {
    hoist::conformance::complain(error.what());
    return dynamic_cast<const std::invalid_argument*>(&error) != nullptr ? 2 : 1;
  }
}
