#include "policy/reader.hpp"

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "config/sources.hpp"
#include "policy/values.hpp"
#include "policy/vocabulary.hpp"

namespace hoist::policy {
namespace {

using config::Entry;

/// What follows "rule.NAME.".
std::string key_in_rule(const Entry& entry) {
  return config::dotted({entry.key.begin() + 2, entry.key.end()});
}

const Term* find_term(std::span<const Term> terms, std::string_view key) {
  const std::string_view stem = key.substr(0, key.rfind('.') + 1);
  const auto found = std::ranges::find_if(
      terms, [&](const Term& term) { return term.key == key || term.key == stem; });
  return found == terms.end() ? nullptr : &*found;
}

std::string advice_on_unknown(std::string_view key) {
  const std::string given = lower_case(key.substr(0, 64));
  std::string advice = "see docs/policy.md";
  std::size_t least = 4;
  for (const auto terms : {trait_terms(), condition_terms()}) {
    for (const Term& term : terms) {
      const std::size_t distance =
          std::min(edit_distance(given, term.key), edit_distance("when." + given, term.key));
      if (distance >= least) continue;
      least = distance;
      advice = fmt::format("did you mean {}{}?", term.key, term.key.ends_with('.') ? "KERNEL" : "");
    }
  }
  return advice;
}

/// A rule as it was written. Its terms are kept in the vocabulary's order.
struct Draft {
  const Entry* first = nullptr;
  std::string why = "a table says so";
  std::multimap<const Term*, const Entry*> conditions{};
  std::multimap<const Term*, const Entry*> traits{};
  bool has_unknown_key = false;
};

class TableReader {
 public:
  TableReader(Tables& tables, bool is_builtin) : tables_(tables), is_builtin_(is_builtin) {}

  std::vector<ConfigProblem> read(std::span<const Entry> entries, std::string_view name) && {
    // A later format may have keys that this one lacks, so they are not judged.
    if (!is_readable(entries, name)) return std::move(problems_);
    for (const Entry& entry : entries) attempt(entry, [&] { sort_in(entry); });
    for (const Draft& draft : drafts_) {
      check(draft);
      tables_.rules.push_back(finish(draft));
    }
    std::ranges::sort(problems_, {}, [](const ConfigProblem& problem) {
      return std::pair(problem.origin.line, problem.origin.column);
    });
    return std::move(problems_);
  }

 private:
  static bool is_version(const Entry& entry) { return entry.key == config::Path{"version"}; }

  void refuse(const Entry& entry, std::string_view why) {
    if (problems_.size() >= config::most_problems) return;
    const std::string key = config::dotted(entry.key);
    problems_.push_back(
        {entry.origin, key, key.empty() ? std::string(why) : fmt::format("{}: {}", key, why)});
  }

  void attempt(const Entry& entry, const auto& step) try {
    if (problems_.size() < config::most_problems) step();
  } catch (const Error& error) {
    refuse(entry, error.what());
  }

  bool is_readable(std::span<const Entry> entries, std::string_view name) {
    for (const Entry& entry : entries) {
      if (entry.form == Entry::Form::unreadable) refuse(entry, entry.values.front());
    }
    if (!problems_.empty()) return false;
    const auto version = std::ranges::find_if(entries, is_version);
    if (version == entries.end()) {
      refuse({.origin = {std::string(name), 1, 1}},
             fmt::format("a policy table begins with version = {}", table_version));
    } else if (version->values.size() != 1 || trim(version->values[0]) != table_version) {
      refuse(*version, fmt::format("this Hoist reads tables of version {} only", table_version));
    }
    return problems_.empty();
  }

  void sort_in(const Entry& entry) {
    const config::Path& key = entry.key;
    const bool is_empty_section = entry.form == Entry::Form::empty_table && key.size() == 1 &&
                                  (key[0] == "rule" || key[0] == "aliases");
    if (key[0] == "rule" && key.size() > 2) {
      const auto [position, is_new] = positions_.try_emplace(key[1], drafts_.size());
      if (is_new) drafts_.push_back({&entry});
      add_to(drafts_[position->second], entry);
    } else if (key[0] == "aliases" && key.size() == 2) {
      std::string backend = tables_.backend_named(one<parse_text>(entry));
      tables_.aliases[lower_case(key[1])] = std::move(backend);
    } else if (!is_version(entry) && !is_empty_section) {
      refuse(entry,
             "a policy table has version, [aliases], and a [rule.NAME] with keys for each rule");
    }
  }

  void add_to(Draft& draft, const Entry& entry) {
    const std::string key = key_in_rule(entry);
    if (key == "why") {
      draft.why = printable(one<parse_text>(entry));
    } else if (const Term* condition = find_term(condition_terms(), key)) {
      draft.conditions.emplace(condition, &entry);
    } else if (const Term* trait = find_term(trait_terms(), key)) {
      draft.traits.emplace(trait, &entry);
    } else {
      draft.has_unknown_key = true;
      refuse(entry, "a rule has no such key; " + advice_on_unknown(key));
    }
  }

  /// Refuses what could never have an effect.
  void check(const Draft& draft) {
    if (draft.has_unknown_key) return;
    if (draft.traits.empty()) refuse(*draft.first, "the rule states nothing");
    bool has_backend = false;
    for (const auto& [condition, entry] : draft.conditions) {
      has_backend |= condition->facts == fact::backend;
      if (!has_backend && (condition->key == "when.from" || condition->key == "when.below")) {
        refuse(*entry, "vendors number their architectures differently, so it needs when.backend");
      }
      for (const auto& [trait, stated] : draft.traits) {
        if ((trait->facts & condition->facts) != 0) continue;
        refuse(*stated, "it cannot depend on " + key_in_rule(*entry));
      }
    }
  }

  Rule finish(const Draft& draft) {
    std::string place = draft.first->key[1];
    if (!is_builtin_) {
      place += fmt::format(" at {}:{}", draft.first->origin.source, draft.first->origin.line);
    }
    Rule rule{fmt::format("{} [{}]", draft.why, printable(place))};
    for (const auto* terms : {&draft.conditions, &draft.traits}) {
      for (const auto& term : *terms) {
        attempt(*term.second, [&] { term.first->add(rule, *term.second, tables_); });
      }
    }
    return rule;
  }

  Tables& tables_;
  bool is_builtin_;
  std::vector<Draft> drafts_;
  std::map<std::string_view, std::size_t> positions_;  // of drafts, by name
  std::vector<ConfigProblem> problems_;
};

}  // namespace

void read_table(Tables& tables, std::span<const Entry> entries, std::string_view name,
                bool is_builtin) {
  std::vector<ConfigProblem> problems = TableReader(tables, is_builtin).read(entries, name);
  if (!problems.empty()) throw ConfigError(std::move(problems));
}

}  // namespace hoist::policy
