#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <sstream>
#include <system_error>

#include "commands.hpp"
#include "context.hpp"
#include "doctor/checkup.hpp"
#include "flags.hpp"
#include "hoist/text.hpp"
#include "job.hpp"
#include "plugins.hpp"

namespace hoist::cli {
namespace {

std::string_view severity_name(Severity severity) {
  switch (severity) {
    case Severity::problem: return "problem";
    case Severity::warning: return "warning";
    case Severity::note: break;
  }
  return "note";
}

std::string text_of_cards(const Checkup& checkup) {
  if (checkup.machine.cards.empty()) return "";
  Table table("<<<<<");
  table.add({"CARD", "MODEL", "KERNEL DRIVER", "LANES", "DEVICES"});
  for (const BusCard& card : checkup.machine.cards) {
    const std::vector<std::string> ids = devices_of(card, checkup);
    table.add(
        {card.pci_address, model_of(card),
         card.driver.empty() ? "none" : fmt::format("{} {}", card.driver, card.driver_version),
         card.lanes > 0 ? fmt::format("{} of {}", card.lanes, card.most_lanes) : "?",
         ids.empty() ? "none" : fmt::format("{}", fmt::join(ids, ", "))});
  }
  return table.text() + '\n';
}

std::string text_of_devices(const Checkup& checkup) {
  Table table("<<>><");
  table.add({"DEVICE", "NAME", "TOTAL", "BUDGET"});
  for (const auto& [info, memory, fault] : checkup.devices) {
    const bool is_chosen = checkup.chosen && checkup.chosen->id == info.id;
    table.add({info.id, label_of(info), format_size(info.total_bytes),
               memory ? format_size(memory->budget_bytes) : "?",
               is_chosen       ? "chosen"
               : info.software ? "software, on the processors"
                               : fault});
  }
  return table.text();
}

std::string text_of_limits(const Checkup& checkup) {
  const auto& [processors, ram, cgroup, memlock, cards, cache] = checkup.machine;
  Table table("<<");
  table.add({"LIMIT", "VALUE"})
      .add({"processors", std::to_string(processors)})
      .add({"RAM", format_size(ram)})
      .add({"cgroup", cgroup ? format_size(*cgroup) : "none"})
      .add({"memlock", memlock ? format_size(*memlock) : "none"})
      .add({"host.memory", format_size(checkup.host.budget_bytes)})
      .add({"host.pinned", format_size(checkup.host.pinned_budget_bytes)})
      .add({"cache", cache.path.empty()
                         ? "none"
                         : fmt::format("{}, {} in {}", cache.path.native(),
                                       format_size(cache.bytes), count_of(cache.files, "file"))});
  return table.text();
}

std::string text_of_sources(const Checkup& checkup) {
  Table table("<<");
  table.add({"CONFIG, LATER WINS", "IN FORCE"});
  for (const auto& [name, exists, settings] : checkup.sources) {
    table.add({name, exists ? count_of(settings, "setting") : "no such file"});
  }
  return table.text();
}

/// The reason is the choice, and then "; NAME: WHY" for each thing that was passed over.
std::string text_of_choice(const std::string& reason) {
  std::string lines = printable(reason);
  for (std::size_t at = 0; (at = lines.find("; ", at)) != std::string::npos; ++at) {
    const std::size_t space = lines.find(' ', at + 2);
    if (space != std::string::npos && lines[space - 1] == ':') lines.replace(at, 2, "\n");
  }
  std::istringstream items(lines);
  std::string text;
  for (std::string item; std::getline(items, item);) {
    text += wrap(text.empty() ? "chosen:  " : "         not ", item);
  }
  return text;
}

std::string text_of(const Checkup& checkup, const std::vector<Finding>& findings) {
  std::string text =
      fmt::format("{}{}\n{}\n{}\n{}\n", text_of_cards(checkup), table_of(checkup.plugins).text(),
                  text_of_devices(checkup), text_of_limits(checkup), text_of_sources(checkup));
  if (checkup.chosen) text += text_of_choice(checkup.reason);
  for (const auto& [severity, subject, found, advice] : findings) {
    text += wrap(fmt::format("{:9}", fmt::format("{}:", severity_name(severity))),
                 printable(fmt::format("{} {}", found, advice)));
  }
  if (findings.empty() || findings[0].severity == Severity::note) text += "Nothing is wrong.\n";
  return text;
}

Json json_of_cards(const Checkup& checkup) {
  Json cards = Json::array();
  for (const BusCard& card : checkup.machine.cards) {
    cards.push({{"pci_address", card.pci_address},
                {"vendor", card.vendor},
                {"product", card.product},
                {"driver", card.driver},
                {"driver_version", card.driver_version},
                {"lanes", card.lanes},
                {"most_lanes", card.most_lanes},
                {"devices", devices_of(card, checkup)}});
  }
  return cards;
}

Json json_of(const Checkup& checkup, const std::vector<Finding>& findings) {
  Json devices = Json::array();
  for (const auto& [info, memory, fault] : checkup.devices) {
    devices.push({{"id", info.id},
                  {"name", info.name},
                  {"simulated", info.simulated},
                  {"software", info.software},
                  {"total_bytes", info.total_bytes},
                  {"budget_bytes", memory ? Json(memory->budget_bytes) : Json()},
                  {"fault", fault}});
  }
  Json sources = Json::array();
  for (const auto& [name, exists, settings] : checkup.sources) {
    sources.push({{"name", name}, {"exists", exists}, {"settings", settings}});
  }
  Json found = Json::array();
  for (const auto& [severity, subject, text, advice] : findings) {
    found.push({{"severity", severity_name(severity)},
                {"subject", subject},
                {"text", text},
                {"advice", advice}});
  }
  const auto& [processors, ram, cgroup, memlock, cards, cache] = checkup.machine;
  const Json limits{{"processors", processors},
                    {"ram_bytes", ram},
                    {"cgroup_bytes", cgroup},
                    {"memlock_bytes", memlock},
                    {"host_bytes", checkup.host.budget_bytes},
                    {"pinned_bytes", checkup.host.pinned_budget_bytes}};
  return {{"device", checkup.chosen ? Json(checkup.chosen->id) : Json()},
          {"reason", checkup.reason},
          {"findings", found},
          {"cards", json_of_cards(checkup)},
          {"plugins", json_of_plugins(checkup.plugins)},
          {"devices", devices},
          {"limits", limits},
          {"cache", Json{{"path", cache.path.native()},
                         {"writable", cache.is_writable},
                         {"files", cache.files},
                         {"bytes", cache.bytes}}},
          {"config_sources", sources}};
}

Output consult(const std::string& root, const Context& context) {
  if (std::error_code ignored; !root.empty() && !std::filesystem::is_directory(root, ignored)) {
    refuse(fmt::format("--root: {} is not a folder", root));
  }
  const Checkup checkup = examine(context, root.empty() ? "/" : root);
  const std::vector<Finding> findings = diagnose(checkup);
  const bool config_is_sound =
      std::ranges::all_of(checkup.config_problems, &ConfigProblem::is_warning);
  return {context.json ? json_of(checkup, findings).document() : text_of(checkup, findings),
          !config_is_sound ? status_bad_input
          : checkup.chosen ? 0
                           : status_failed};
}

}  // namespace

Command doctor_command() {
  const auto root = std::make_shared<std::string>();
  return {
      .name = "doctor",
      .summary = "Explain the drivers, plugins, limits and the chosen device",
      .details =
          "It ends with what is wrong and what to do, and works with a broken config too. The exit "
          "status is 2 if the config is broken, and 1 if no device can be chosen.",
      .examples = {{"Learn why a card is not used", "hoist doctor"},
                   {"See the machine as a deployment would",
                    "hoist doctor --config hoist.toml --json"}},
      .flags = {{.name = "--root",
                 .value = "FOLDER",
                 .help =
                     "Look for /proc, /sys and /dev there, as where a container mounts the host's",
                 .take = store_name(*root),
                 .offer = Offer::files}},
      .needs_config = false,
      .run = [root](const Context& context) { return consult(*root, context); }};
}

}  // namespace hoist::cli
