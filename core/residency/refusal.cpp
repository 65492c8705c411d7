#include "residency/refusal.hpp"

#include <algorithm>
#include <set>
#include <string>

#include "base/arithmetic.hpp"
#include "base/fail.hpp"
#include "hoist/text.hpp"

namespace hoist::residency {
namespace {

/// Rounded up, so that following the advice is enough.
std::string at_least(std::uint64_t bytes) {
  if (bytes >= mib) return fmt::format("{} MiB", (bytes + mib - 1) / mib);
  return bytes >= kib ? fmt::format("{} KiB", (bytes + kib - 1) / kib) : format_size(bytes);
}

std::uint64_t need_of(const Model& model) {
  return model.is_full() ? model.blueprint().whole_bytes + model.overhead() : model.demand().least;
}

/// "group "h.3"", or "all of "unet"".
std::string subject_of(const Model& model) {
  const Blueprint& blueprint = model.blueprint();
  const char* extra = model.overhead() > 0 ? ", with the room to convert it," : "";
  if (model.is_full() || blueprint.groups.empty()) {
    return fmt::format("all of \"{}\"{}", blueprint.name, extra);
  }
  return fmt::format("group \"{}\"{}", printable(blueprint.group_names[blueprint.largest_group]),
                     extra);
}

/// `taken` is what nothing here can evict.
[[noreturn]] void fail_short(const Venue& venue, const std::string& subject, std::uint64_t need,
                             std::uint64_t available, std::uint64_t taken, bool is_own_limit) {
  std::string needs = format_size(need);
  std::string has = format_size(available);
  if (needs == has) {
    needs = fmt::format("{} bytes", need);
    has = fmt::format("{} bytes", available);
  }
  const Facilities& facilities = venue.facilities();
  fail(ErrorCode::budget_too_small, "{}: {} needs {} but {}; raise {} to at least {}",
       facilities.device().id(), subject, needs,
       taken == 0 ? fmt::format("the budget is {}", has)
                  : fmt::format("only {} of the budget is free or can be evicted", has),
       !is_own_limit && facilities.pool->is_capped_by_host() ? "host.memory" : "the budget",
       at_least(taken + need));
}

/// The bytes of the holds in a lease's way, or only of this thread's, and their groups' names.
std::pair<std::uint64_t, std::string> in_the_way(const Hold& hold, bool is_at_own_limit,
                                                 bool only_own) {
  const Holds::Seeker seeker{hold.model(), is_at_own_limit};
  std::set<const Placement*> placements;
  std::set<const Model*> models;
  std::uint64_t bytes = 0;
  std::string names;
  for (const Hold* other : hold.model().residency().holds().all()) {
    if (!seeker.is_hindered_by(*other) || (only_own && other->lessee != hold.lessee)) continue;
    for (const PlacementPtr& placement : other->placements) {
      if (only_own && placements.insert(placement.get()).second) bytes += placement->bytes();
    }
    // This counts the whole of a ring that is held.
    if (!only_own && models.insert(&other->model()).second)
      bytes += other->model().store().held_bytes();
    if (names.size() > 200) continue;
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ",
                         printable(other->model().blueprint().group_names[other->group()]));
  }
  return {bytes, names};
}

[[noreturn]] void fail_held(const Hold& hold, bool is_at_own_limit, bool only_own) {
  const Model& model = hold.model();
  const Model* const self = &model;
  const GroupLayout& group = model.blueprint().groups[hold.group()];
  const std::string subject =
      fmt::format("group \"{}\"", printable(model.blueprint().group_names[hold.group()]));
  const std::uint64_t need = group.bytes + group.workspace.back();
  const std::uint64_t room =
      is_at_own_limit ? model.own_limit() : attainable(model.venue(), {&self, 1});
  const auto [held, names] = in_the_way(hold, is_at_own_limit, only_own);
  if (held == 0) {
    const std::uint64_t budget =
        is_at_own_limit ? room : model.facilities().pool->stats().budget_bytes;
    fail_short(model.venue(), subject, need + model.overhead() - model.blueprint().workspace_bytes,
               room, excess(budget, room), is_at_own_limit);
  }
  fail(ErrorCode::budget_too_small,
       "{}: {} needs {}, and the {} that its model can have has no such room beside the {} still "
       "held ({}); release a lease or a weight first, or raise the budget",
       model.facilities().device().id(), subject, format_size(need), format_size(room),
       format_size(held), names);
}

}  // namespace

std::uint64_t attainable(const Venue& venue, std::span<const Model* const> models) {
  std::uint64_t bytes = venue.departures().bytes() + venue.facilities().pool->room();
  for (const Model* model : venue.victims()) {
    if (!model->stays() || std::ranges::count(models, model) > 0) bytes += model->store().bytes();
  }
  return bytes;
}

void require_room(std::span<const Model* const> models, std::uint64_t working) {
  const Venue& venue = models.front()->venue();
  std::uint64_t need = working;
  for (const Model* model : models) {
    need += need_of(*model);
    if (need_of(*model) <= model->own_limit()) continue;
    fail_short(venue, subject_of(*model), need_of(*model), model->own_limit(), 0, true);
  }

  const std::uint64_t at_best = attainable(venue, models);
  std::uint64_t available = at_best;
  for (const Model* other : venue.victims()) {
    if (other->stays() || std::ranges::count(models, other) > 0) continue;
    available -= other->may_be_evicted() ? other->store().held_bytes() : other->store().bytes();
  }
  if (need <= available) return;
  std::string subject = models.size() == 1 ? subject_of(*models.front())
                                           : fmt::format("the set of {} models", models.size());
  if (working > 0) subject += fmt::format(" with {} of working memory", format_size(working));
  if (need <= at_best) {
    fail(ErrorCode::out_of_memory,
         "{}: {} needs {}, but leases of other models leave only {}; release them first",
         venue.facilities().device().id(), subject, format_size(need), format_size(available));
  }
  fail_short(venue, subject, need, at_best,
             excess(venue.facilities().pool->stats().budget_bytes, at_best), false);
}

void require_attainable(const Hold& hold) {
  const Model& model = hold.model();
  const Model* const self = &model;
  // What this thread holds already may be part of what it asks for.
  const auto is_held_here = [&](std::size_t unit) {
    return std::ranges::any_of(model.residency().holds().all(), [&](const Hold* other) {
      return &other->model() == &model && other->lessee == hold.lessee &&
             std::ranges::count(model.blueprint().groups[other->group()].units, unit) > 0;
    });
  };
  const GroupLayout& group = model.blueprint().groups[hold.group()];
  std::uint64_t need = group.workspace.back();
  for (const std::size_t unit : group.units) {
    if (!is_held_here(unit)) need += model.blueprint().units[unit].bytes();
  }
  for (const bool is_at_own_limit : {true, false}) {
    const std::uint64_t room =
        is_at_own_limit ? model.own_limit() : attainable(model.venue(), {&self, 1});
    if (need + in_the_way(hold, is_at_own_limit, true).first > room)
      fail_held(hold, is_at_own_limit, true);
  }
}

void refuse(const Hold& hold, const Shortage& shortage) {
  const Model& model = hold.model();
  if (shortage.why.by_driver) {
    fail(ErrorCode::out_of_memory,
         "{} (group \"{}\" needs {} more, and no weights are left to evict)", shortage.why.words,
         printable(model.blueprint().group_names[hold.group()]), format_size(shortage.bytes));
  }
  fail_held(hold, model.over_own_limit(shortage.bytes) > 0, false);
}

}  // namespace hoist::residency
