// The readers of a config file and of KEY=VALUE.
#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "config/render.hpp"
#include "config/sources.hpp"
#include "fuzz/target.hpp"

namespace hoist::fuzz {
namespace {

/// What the entries come to. Those that are wrong must each have a message.
config::Assignments assignments_of(const std::vector<config::Entry>& entries,
                                   std::vector<ConfigProblem>& problems) {
  config::Assignments assignments = config::assign(entries, problems);
  require(problems.size() <= config::most_problems + 1);
  for (const ConfigProblem& problem : problems) require_fit_to_show(to_string(problem));
  return assignments;
}

/// What is accepted can be stored and shown, and is read back from its TOML as it was.
void check_entries(const std::vector<config::Entry>& entries) {
  std::vector<ConfigProblem> problems;
  const config::Assignments assignments = assignments_of(entries, problems);
  if (!problems.empty()) return;
  config::settings_of({.assignments = assignments});
  require(!config::json_of(assignments).empty());

  const std::string toml = config::toml_of(assignments);
  // An argument or a variable may hold bytes that no TOML file can.
  if (decode_text(toml).find(replacement_character) != std::string::npos) return;
  const auto again = assignments_of(config::entries_of_toml(toml, "shown"), problems);
  require(problems.empty(), problems.empty() ? "" : to_string(problems.front()));
  const auto same = [](const Setting& left, const Setting& right) {
    return left.key == right.key && left.value == right.value;
  };
  require(std::ranges::equal(config::list_of(assignments), config::list_of(again), same), toml);
}

class ConfigTarget : public Target {
 public:
  /// Each key with a value of every kind would be thousands, so the fuzzer has to match them.
  [[nodiscard]] std::vector<std::string> seeds() const override {
    std::vector<std::string> all{
        "[plugins]\npaths = ['/a', '~/b']\nprobe_timeout = '1.5s'\naliases.hip = 'rocm'\n",
        "[devices.\"sim:1\"]\nmemory = \"75%\" # most\nstreams = 0x2\n[backends.sim]\nx = 2.10\n",
        "[models.a]\nfile = 'm'\ndevice = ['sim', 'cpu:0']\ndtype = 'f16'\nrole = 'decoder'\n",
        "[models.a]\nfile = 'm'\npatches = ['p', { file = \"\"\"q\"\"\", strength = 0.5 }]\n",
        "[[models.a.patches]]\nfile = 'p'\n[host\nmemory: 1979-05-27T07:32:00Z\n",
        "plugins.prefer=[\"cuda\", \"cpu\"]",
        "host.pinned=2GiB"};
    for (const ConfigKey& key : Config::keys()) all.push_back(lower_case(key.name) + " = '1'");
    for (const Setting& setting : defaults()) all.push_back(setting.key + " = " + setting.value);
    return all;
  }

  [[nodiscard]] std::vector<std::string> words() const override {
    std::vector<std::string> all{"true",    "inf", "GiB",  "%",      "ms",       "auto",  "'''",
                                 "\\u0000", "[[",  "\r\n", "\u00a0", "\xff\xfe", " = { ", "sim:0"};
    for (const config::Key& key : config::keys()) {
      for (const std::string_view part : split(key.name, ".")) all.emplace_back(part);
      for (const std::string_view word : split(key.choices, ", ")) all.emplace_back(word);
    }
    std::erase(all, "");
    return all;
  }

  void run(std::string_view input) const override {
    check_entries(config::entries_of_toml(input, "text"));
    if (input.find('\n') == input.npos) check_entries({config::entry_of_assignment(input)});
  }

 private:
  static std::vector<Setting> defaults() {
    return config::list_of(config::defaults().provenance->assignments);
  }
};

}  // namespace

std::unique_ptr<Target> config_target() { return std::make_unique<ConfigTarget>(); }

}  // namespace hoist::fuzz
