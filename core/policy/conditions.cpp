// When a rule applies.
#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "policy/values.hpp"
#include "policy/vocabulary.hpp"

namespace hoist::policy {
namespace {

using config::Entry;

/// Holds if `Fits` does for any of the entry's values.
template <auto Parse, auto Fits>
void add_any_of(Rule& rule, const Entry& entry, const Tables&) {
  rule.conditions.emplace_back([values = several<Parse>(entry)](const Situation& now) {
    return std::ranges::any_of(values, [&](const auto& value) { return Fits(now, value); });
  });
}

template <auto Member>
constexpr auto equals =
    [](const Situation& now, const auto& value) { return now.*Member == value; };

template <auto Member>
constexpr auto device_equals =
    [](const Situation& now, const auto& value) { return now.device.*Member == value; };

bool has_name(const Situation& now, const std::string& word) {
  return has_word(now.device.name, word);
}

bool has_architecture(const Situation& now, const std::string& pattern) {
  return is_architecture(now.device.architecture, pattern);
}

void add_backend(Rule& rule, const Entry& entry, const Tables& tables) {
  std::vector<std::string> names = several<parse_text>(entry);
  for (std::string& name : names) {
    if (name.find(':') != std::string::npos) {
      fail(ErrorCode::invalid_argument, "{} is a device; a rule names its backend", quote(name));
    }
    name = tables.backend_named(name);
  }
  rule.conditions.emplace_back([names = std::move(names)](const Situation& now) {
    return std::ranges::count(names, now.device.backend) > 0;
  });
}

/// A device that does not give its architecture is in no range.
template <class Compare>
void add_bound(Rule& rule, const Entry& entry, const Tables&) {
  rule.conditions.emplace_back([bound = one<parse_generation>(entry)](const Situation& now) {
    const std::string_view architecture = trim(now.device.architecture);
    return !architecture.empty() && Compare{}(parse_generation(architecture), bound);
  });
}

void add_installed(Rule& rule, const Entry& entry, const Tables&) {
  rule.conditions.emplace_back([kernel = parse_word(entry.key.back()),
                                versions = several<parse_version>(entry)](const Situation& now) {
    const auto found = now.installed.find(kernel);
    return found != now.installed.end() && !found->second.empty() &&
           std::ranges::count(versions, parse_version(found->second)) > 0;
  });
}

constexpr std::array conditions{
    Term{"when.backend", fact::backend, add_backend},
    Term{"when.from", fact::device, add_bound<std::greater_equal<>>},
    Term{"when.below", fact::device, add_bound<std::less<>>},
    Term{"when.architecture", fact::device, add_any_of<parse_text, has_architecture>},
    Term{"when.name", fact::device, add_any_of<parse_text, has_name>},
    Term{"when.mode", fact::device, add_any_of<parse_mode, device_equals<&DeviceProfile::mode>>},
    Term{"when.shares_host_memory", fact::device,
         add_any_of<parse_flag, device_equals<&DeviceProfile::shares_host_memory>>},
    Term{"when.system", fact::system, add_any_of<parse_system, equals<&Situation::system>>},
    Term{"when.role", fact::role, add_any_of<parse_role, equals<&Situation::role>>},
    Term{"when.family", fact::family, add_any_of<family_named, equals<&Situation::family>>},
    Term{"when.precision", fact::precision,
         add_any_of<parse_precision, equals<&Situation::precision>>},
    Term{"when.installed.", fact::installed, add_installed},
};

}  // namespace

std::span<const Term> condition_terms() { return conditions; }

}  // namespace hoist::policy
