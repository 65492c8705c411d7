// Changing a runtime's settings while it runs.
//
// Only lowering a budget can fail, so that comes first, with the priorities that say whom it
// evicts. Both can be undone. Evicting cannot, so every budget is checked before any is lowered.
// All else waits until the new settings are in force.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <utility>

#include "base/access.hpp"
#include "base/arithmetic.hpp"
#include "base/environment.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "config/change.hpp"
#include "config/sources.hpp"
#include "residency/model.hpp"
#include "residency/squeeze.hpp"
#include "runtime/budgets.hpp"
#include "runtime/parts.hpp"

namespace hoist {
namespace {

using config::Settings;
using residency::Venue;

/// A model may end meanwhile, so it is only ever looked up by its address.
using Priorities = std::map<const residency::Model*, std::uint8_t>;

struct NewBudget {
  Venue* venue;
  memory::Limit before;  ///< which the application may have set
  memory::Limit after;

  [[nodiscard]] memory::DevicePool& pool() const { return *venue->facilities().pool; }
  [[nodiscard]] bool is_lower() const { return after.bytes < before.bytes; }
};

/// One reload. A budget that it does not change stays as the application may have set it.
class Transition {
 public:
  Transition(const runtime::Commons& commons, runtime::DeviceTable& devices,
             std::shared_ptr<const Settings> from, std::shared_ptr<const Settings> to)
      : commons_(commons),
        devices_(devices),
        from_(std::move(from)),
        to_(std::move(to)),
        host_before_(runtime::host_budgets(from_->host, commons.ram_bytes, commons.policy())),
        host_after_(runtime::host_budgets(to_->host, commons.ram_bytes, commons.policy())) {}

  /// Throws ErrorCode::budget_too_small, with every setting, budget and priority as it was.
  void carry_out() {
    const Priorities before = exchange_priorities(new_priorities());
    try {
      // A device that opens meanwhile has the old budget, and so calls for another round.
      while (!commons_.settings->replace(to_, make_room())) continue;
    } catch (...) {
      commons_.host_budget->impose(host_before_.memory);
      for (const NewBudget& budget : budgets_) impose(*budget.venue, budget.before);
      exchange_priorities(before);
      throw;
    }
    commons_.log.set_level(to_->log_level);
    commons_.host_budget->impose(host_after_.memory);
    limit_host_copies();
    for (const NewBudget& budget : budgets_) impose(*budget.venue, budget.after);
  }

 private:
  /// Returns how many openings of devices that accounts for.
  std::uint64_t make_room() {
    const std::uint64_t openings = commons_.settings->openings();
    for (const runtime::DevicePtr& device : devices_.opened()) take_in(*device);
    const bool lowers_host = host_after_.memory < host_before_.memory;

    for (const NewBudget& budget : budgets_) check(budget);
    if (lowers_host) check_host_memory();
    for (const NewBudget& budget : budgets_) lower(budget);
    if (lowers_host) lower_host_memory();
    return openings;
  }

  void take_in(runtime::DeviceState& device) {
    const runtime::DeviceState::Open& open = device.open();
    if (std::ranges::count(venues_, open.venue.get()) > 0) return;
    venues_.push_back(open.venue.get());
    if (device.info().shares_host_memory) sharers_.push_back(open.venue.get());

    const config::DeviceSettings was = device.settings_in(*from_);
    const config::DeviceSettings is = device.settings_in(*to_);
    if (is.memory == was.memory && (is.memory || is.reserve == was.reserve)) return;
    device.warn_if_oversized(is);
    budgets_.push_back({open.venue.get(), open.pool->limit(),
                        runtime::device_budget(is, device.info(), open.free_bytes,
                                               open.venue->facilities().defaults)});
  }

  static void impose(Venue& venue, memory::Limit limit) {
    venue.facilities().pool->impose(limit);
    venue.note_new_budget();
  }

  void check(const NewBudget& budget) const {
    if (!budget.is_lower()) return;
    const std::uint64_t bytes = budget.after.bytes;
    require_models_fit(*budget.venue, bytes);
    if (budget.pool().stats().reserved_bytes <= bytes) return;

    std::uint64_t immovable = 0;
    const auto could_fit = [&] {
      immovable = immovable_bytes(*budget.venue);
      return immovable <= bytes;
    };
    if (between_leases(*commons_.residency, {budget.venue}, could_fit)) return;
    fail(ErrorCode::budget_too_small,
         "{}: cannot lower the budget to {} while buffers and models that stay hold {}",
         budget.pool().device().id(), format_size(bytes), format_size(immovable));
  }

  void lower(const NewBudget& budget) const {
    const std::uint64_t bytes = budget.after.bytes;
    const auto attempt = [&] { return budget.pool().try_limit(bytes); };
    if (budget.is_lower() && !between_leases(*commons_.residency, {budget.venue}, attempt)) {
      budget.pool().fail_to_limit(bytes);
    }
  }

  [[nodiscard]] std::uint64_t host_bytes() const { return commons_.host_budget->figures().taken; }

  /// What would stay of those, at the least, if the devices that share them gave up all they may.
  [[nodiscard]] std::uint64_t immovable_host_bytes() const {
    std::uint64_t movable = 0;
    for (Venue* venue : sharers_) {
      const std::uint64_t immovable = immovable_bytes(*venue);
      movable += excess(venue->facilities().pool->stats().reserved_bytes, immovable);
    }
    return excess(host_bytes(), movable);
  }

  /// Drops what the host itself can spare, until `is_done` returns true.
  void squeeze_host(const std::function<bool()>& is_done) const {
    const std::uint64_t bytes = host_after_.memory;
    const auto attempt = [&] {
      if (host_bytes() > bytes) commons_.host_pool->empty_cache();
      if (host_bytes() > bytes) drop_host_copies(*commons_.residency);
      return is_done();
    };
    if (between_leases(*commons_.residency, venues_, attempt)) return;
    fail(ErrorCode::budget_too_small, "cannot lower host.memory to {} while {} is in use",
         format_size(bytes), format_size(host_bytes()));
  }

  void check_host_memory() const {
    const std::uint64_t bytes = host_after_.memory;
    for (const Venue* venue : sharers_) require_models_fit(*venue, bytes);
    squeeze_host([&] { return host_bytes() <= bytes || immovable_host_bytes() <= bytes; });
  }

  void lower_host_memory() const {
    const std::uint64_t bytes = host_after_.memory;
    squeeze_host([&] {
      for (Venue* venue : sharers_) venue->facilities().pool->reclaim(excess(host_bytes(), bytes));
      return commons_.host_budget->set_limit(bytes);
    });
  }

  /// These two decide only what is copied or pinned next, so they need no room made for them.
  void limit_host_copies() const {
    memory::Budget& weights = *commons_.residency->host().weights;
    weights.impose(host_after_.weights);
    commons_.host_pool->limit_pinned(host_after_.pinned);
    const bool is_too_pinned = host_after_.pinned < host_before_.pinned &&
                               commons_.host_pool->stats().pinned_bytes > host_after_.pinned;
    if (is_too_pinned || weights.figures().taken > host_after_.weights)
      drop_host_copies(*commons_.residency);
  }

  [[nodiscard]] Priorities new_priorities() const {
    const auto priority_in = [](const Settings& settings, const std::string& name) {
      const auto found = settings.models.find(lower_case(name));
      return found == settings.models.end() ? std::nullopt : found->second.priority;
    };
    Priorities priorities;
    const residency::Lock lock = commons_.residency->lock();
    for (const residency::Model* model : commons_.residency->models()) {
      const std::string& name = model->blueprint().options.name;
      const auto priority = priority_in(*to_, name);
      if (priority != priority_in(*from_, name))
        priorities[model] = priority.value_or(ModelOptions().priority);
    }
    return priorities;
  }

  /// Returns those that they had.
  // NOLINTNEXTLINE(modernize-use-nodiscard): undoing needs no record
  Priorities exchange_priorities(Priorities priorities) const {
    const residency::Lock lock = commons_.residency->lock();
    for (residency::Model* model : commons_.residency->models()) {
      const auto found = priorities.find(model);
      if (found == priorities.end()) continue;
      model->set_priority(std::exchange(found->second, model->standing().priority));
    }
    return priorities;
  }

  const runtime::Commons& commons_;
  runtime::DeviceTable& devices_;
  std::shared_ptr<const Settings> from_;
  std::shared_ptr<const Settings> to_;
  runtime::HostBudgets host_before_;
  runtime::HostBudgets host_after_;

  std::vector<Venue*> venues_;   // of the devices that are open
  std::vector<Venue*> sharers_;  // those whose memory is the host's
  std::vector<NewBudget> budgets_;
};

/// Reloads take turns with one another, and with the loading of models.
std::unique_lock<std::recursive_mutex> take_turn(const runtime::Commons& commons) {
  commons.birthplace.refuse_if_inherited();
  std::unique_lock turn(commons.residency->preparation_mutex(), std::try_to_lock);
  if (!turn) commons.transfers->scheduler().while_blocked([&] { turn.lock(); });
  return turn;
}

void log_keys(const Log& log, LogLevel level, std::string_view fate,
              const std::vector<std::string>& keys) {
  if (!keys.empty()) log(level, "{}: {}", fate, fmt::format("{}", fmt::join(keys, ", ")));
}

}  // namespace

std::vector<std::string> Runtime::Parts::read_policy_tables() const {
  const auto text_of = [](const std::filesystem::path& file) {
    try {
      return read_small_file(file, config::largest_config);
    } catch (const Error&) {
      return std::string();
    }
  };
  const auto in_force = settings();
  std::vector<std::string> texts(in_force->policy.tables.size());
  std::ranges::transform(in_force->policy.tables, texts.begin(), text_of);
  return texts;
}

Config Runtime::config() const { return Access::make<Config>(parts_->settings()); }

Reload Runtime::reload(const Config& config) const {
  const runtime::Commons& commons = parts_->commons;
  const auto turn = take_turn(commons);
  const auto in_force = parts_->settings();
  config::Change change = config::plan_change(*in_force, *Access::settings(config));
  std::vector<std::string>& at_restart = change.keys.at_restart;
  if (std::ranges::count(at_restart, "policy.tables") == 0 &&
      parts_->read_policy_tables() != parts_->policy_tables) {
    at_restart.emplace_back("policy.tables");
  }

  Transition(commons, parts_->devices, in_force,
             std::make_shared<const Settings>(std::move(change.settings)))
      .carry_out();
  log_keys(commons.log, LogLevel::info, "changed", change.keys.applied);
  log_keys(commons.log, LogLevel::info, "changed for the next load", change.keys.at_next_load);
  log_keys(commons.log, LogLevel::warning, "unchanged until a restart", at_restart);
  return std::move(change.keys);
}

Reload Runtime::reload() const {
  const auto turn = take_turn(parts_->commons);
  return reload(config().reread());
}

}  // namespace hoist
