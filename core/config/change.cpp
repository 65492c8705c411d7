#include "config/change.hpp"

#include <utility>

#include "config/render.hpp"
#include "config/resolve.hpp"

namespace hoist::config {
namespace {

/// Empty if it is unset.
std::string text_at(const Assignments& assignments, const Path& path) {
  const auto found = assignments.find(path);
  return found == assignments.end() ? "" : toml_of(*found->second.key, found->second.value);
}

}  // namespace

Change plan_change(const Settings& in_force, const Settings& wanted) {
  const Assignments& before = in_force.provenance->assignments;
  const Assignments& after = wanted.provenance->assignments;
  Assignments both = before;
  both.insert(after.begin(), after.end());

  Provenance next = *wanted.provenance;
  Reload changed;
  for (const auto* pair : in_order(both)) {
    const auto& [path, oldest] = *pair;
    if (text_at(before, path) == text_at(after, path)) continue;
    switch (oldest.key->takes_effect) {
      case TakesEffect::at_once: changed.applied.push_back(dotted(path)); break;
      case TakesEffect::at_next_load: changed.at_next_load.push_back(dotted(path)); break;
      case TakesEffect::at_restart:
        changed.at_restart.push_back(dotted(path));
        next.assignments.erase(path);
        if (before.contains(path)) next.assignments.insert(*pair);
        break;
    }
  }
  return {settings_of(std::move(next)), std::move(changed)};
}

}  // namespace hoist::config
