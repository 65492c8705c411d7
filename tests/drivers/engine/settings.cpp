#include "engine/settings.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>
#include <stdexcept>

#include "engine/ledger.hpp"
#include "engine/queue.hpp"

namespace hoist::drivers {
namespace {

using Table = std::map<std::string, std::string, std::less<>>;

struct Settings {
  Settings() {
    for (const auto& [key, form] : profile().settings) forms[key] = form;
  }

  Table forms{
      {"devices", "2"},         {"memory", "2GiB"},      {"max_allocation", "0"},
      {"integrated", "off|on"}, {"peer", "on|off"},      {"modules", "load|refuse"},
      {"jitter_us", "100"},     {"seed", "1"},           {"free_memory", "exact|constant|fail"},
      {"hold", "off|on"},       {"leaks", "fail|ignore"}};
  std::mutex mutex;  // guards `changed`
  Table changed;
};

Settings& settings() {
  static auto& made = *new Settings;  // drivers are called while the process exits
  return made;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{std::string(text)};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::uint64_t parse_number(const std::string& text) {
  char* unit = nullptr;
  const std::uint64_t value = std::strtoull(text.c_str(), &unit, 0);
  int shift = 0;
  for (const std::string_view known : {"", "KiB", "MiB", "GiB"}) {
    if (unit != text.c_str() && known == unit) return value << shift;
    shift += 10;
  }
  throw std::invalid_argument('"' + text + "\" is not a number");
}

void inject(const std::string& key, const std::string& value) {
  const auto parts = split(value, ':');
  if (parts.size() != 3) throw std::invalid_argument(key + " takes WHAT:N:CODE");
  const std::uint64_t nth = parse_number(parts[1]);
  const auto code = static_cast<int>(parse_number(parts[2]));
  if (key == "fail") {
    fail_call(parts[0], nth, code);
  } else {
    lose_device(static_cast<int>(parse_number(parts[0])), nth, code);
  }
}

void change(const std::string& key, const std::string& value) {
  Settings& all = settings();
  const auto form = all.forms.find(key);
  if (form == all.forms.end()) throw std::invalid_argument("there is no setting " + key);
  if (const auto choices = split(form->second, '|'); choices.size() == 1) {
    parse_number(value);
  } else if (std::find(choices.begin(), choices.end(), value) == choices.end()) {
    throw std::invalid_argument(key + " is one of " + form->second);
  }
  const std::lock_guard lock(all.mutex);
  all.changed[key] = value;
}

}  // namespace

std::string setting(std::string_view key) {
  read_environment();
  Settings& all = settings();
  const std::lock_guard lock(all.mutex);
  if (const auto found = all.changed.find(key); found != all.changed.end()) return found->second;
  const std::string& form = all.forms.at(std::string(key));
  return form.substr(0, form.find('|'));
}

std::uint64_t number(std::string_view key) { return parse_number(setting(key)); }

void apply_settings(std::string_view text) {
  for (const std::string& item : split(text, ',')) {
    const std::size_t equals = item.find('=');
    if (equals == std::string::npos) throw std::invalid_argument(item + " is not KEY=VALUE");
    const std::string key = item.substr(0, equals);
    const std::string value = item.substr(equals + 1);
    (key == "fail" || key == "lose" ? inject : change)(key, value);
    if (key == "hold") hold_queues(value == "on");
  }
}

void reset_settings() {
  const std::lock_guard lock(settings().mutex);
  settings().changed.clear();
}

void read_environment() {
  static std::once_flag once;
  std::call_once(once, [] {
    try {
      if (const char* text = std::getenv(profile().variable)) apply_settings(text);
    } catch (const std::invalid_argument& error) {
      violation(profile().variable, error.what());
    }
  });
}

}  // namespace hoist::drivers
