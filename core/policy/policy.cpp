// Where a policy's tables come from.
#include "hoist/policy.hpp"

#include <algorithm>
#include <utility>

#include "base/access.hpp"
#include "base/fail.hpp"
#include "config/settings.hpp"
#include "config/sources.hpp"
#include "policy/builtin.hpp"
#include "policy/reader.hpp"

namespace hoist {
namespace {

using policy::Tables;
using TablesPtr = std::shared_ptr<const Tables>;

TablesPtr read_builtin_tables() {
  const auto tables = std::make_shared<Tables>();
  for (const auto& [name, text] : policy::builtin_documents()) {
    policy::read_table(*tables, config::entries_of_toml(text, name), name, true);
  }
  return tables;
}

/// Tables are shared, so a change is made to a copy, which also undoes one that throws.
void amend(TablesPtr& tables, const auto& change) {
  auto changed = std::make_shared<Tables>(*tables);
  change(*changed);
  tables = std::move(changed);
}

template <class T>
bool lists(const std::vector<T>& values, const T& value) {
  return std::ranges::count(values, value) > 0;
}

}  // namespace

Policy::Policy() {
  static const TablesPtr builtin = read_builtin_tables();
  tables_ = builtin;
}

Policy::Policy(const Config& config, const Policy& base) : tables_(base.tables_) {
  const config::Settings& settings = *Access::settings(config);
  amend(tables_, [&](Tables& tables) {
    for (const auto& [name, backend] : settings.plugins.aliases) tables.aliases[name] = backend;
  });
  for (const std::filesystem::path& file : settings.policy.tables) read_file(file);
  if (settings.policy.force) force(settings.policy.force);
}

Policy& Policy::read_file(const std::filesystem::path& file) {
  amend(tables_, [&](Tables& tables) {
    policy::read_table(tables, config::entries_of_file(file), file.native());
  });
  return *this;
}

Policy& Policy::read_text(std::string_view toml) {
  constexpr std::string_view name = "(text)";
  amend(tables_, [&](Tables& tables) {
    policy::read_table(tables, config::entries_of_toml(toml, name), name);
  });
  return *this;
}

Policy& Policy::add(const Verified& verified) {
  if (verified.families.empty() || verified.backends.empty() || verified.precisions.empty()) {
    fail(ErrorCode::invalid_argument, "what is verified needs a family, a backend and a precision");
  }
  Verified known = verified;
  for (std::string& family : known.families) family = policy::family_named(family);
  for (std::string& backend : known.backends) backend = tables_->backend_named(backend);

  policy::Rule rule{"the application has verified it"};
  rule.conditions.emplace_back([known](const policy::Situation& now) {
    return lists(known.families, now.family) && lists(known.backends, now.device.backend);
  });
  policy::Rule compiling = rule;
  rule.statements.emplace_back([known](policy::Traits& traits, const policy::Rule& by) {
    if (lists(known.precisions, Precision::autocast)) traits.autocast = {true, &by};
    if (lists(known.precisions, Precision::native_fp16)) traits.native_fp16 = {true, &by};
  });
  compiling.conditions.emplace_back(
      [known](const policy::Situation& now) { return lists(known.precisions, now.precision); });
  compiling.statements.emplace_back(
      [](policy::Traits& traits, const policy::Rule& by) { traits.compile = {true, &by}; });

  amend(tables_, [&](Tables& tables) {
    tables.rules.push_back(std::move(rule));
    if (verified.compile) tables.rules.push_back(std::move(compiling));
  });
  return *this;
}

Policy& Policy::force(std::optional<DType> dtype) {
  if (dtype && *dtype != DType::f16 && *dtype != DType::f32) {
    fail(ErrorCode::invalid_argument, "f16 or f32 can be forced, but not {}", name_of(*dtype));
  }
  amend(tables_, [&](Tables& tables) { tables.forced = dtype; });
  return *this;
}

}  // namespace hoist
