#include "residency/arrival.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include "base/arithmetic.hpp"
#include "base/progress.hpp"

namespace hoist::residency {
namespace {

using Models = std::set<Model*>;

struct Outstanding {
  std::uint64_t total_bytes = 0;
  std::uint64_t missing_bytes = 0;
  std::optional<Operation> next;  ///< one that has failed, or else the oldest under way

  void count(const Model& model) {
    for (const PlacementPtr& home : model.store().homes()) {
      if (!home || !home->is_filled) continue;
      total_bytes += home->bytes();
      bool is_missing = false;
      for (const Operation& load : home->loads) {
        if (load.state() == OperationState::done) continue;
        is_missing = true;
        if (!next || urge_of(load) < urge_of(*next)) next = load;
      }
      if (is_missing) missing_bytes += home->bytes();
    }
  }

 private:
  static std::uint64_t urge_of(const Operation& load) {
    return load.state() > OperationState::done ? 0 : load.id();
  }
};

void follow(const Models& models, const OnProgress& on_progress) {
  std::optional<Progress> progress;
  for (bool is_complete = false; !is_complete;) {
    Outstanding now;
    {
      const Lock lock = (*models.begin())->residency().lock();
      for (const Model* model : models) now.count(*model);
    }
    // Other threads may evict meanwhile, but a bar never goes back.
    if (!progress) progress = {0, now.total_bytes};
    progress->done_bytes =
        std::max(progress->done_bytes, excess(progress->total_bytes, now.missing_bytes));
    report(on_progress, *progress, "loading");
    is_complete = !now.next;
    if (now.next) std::ignore = now.next->wait_for(progress_interval);
  }
}

void give_up_incomplete(const Models& models) {
  Lock lock = (*models.begin())->residency().lock();
  for (Model* model : models) {
    Outstanding now;
    now.count(*model);
    if (!now.next) continue;
    for (const PlacementPtr& home : model->store().homes()) {
      if (!home || home->holds > 0 || !home->may_cancel) continue;
      for (const Operation& load : home->loads) model->facilities().scheduler().cut_short(load);
    }
    model->unload();
  }
  for (const Model* model : models) model->venue().settle(lock);
}

}  // namespace

void await_arrival(std::span<const Clone* const> clones, const OnProgress& on_progress) {
  Models models;
  for (const Clone* clone : clones) models.insert(&clone->model());
  try {
    follow(models, on_progress);
  } catch (...) {
    give_up_incomplete(models);
    throw;
  }
}

}  // namespace hoist::residency
