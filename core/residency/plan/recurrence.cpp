#include "residency/plan/recurrence.hpp"

#include <algorithm>
#include <utility>

namespace hoist::residency {
namespace {

constexpr std::size_t least_passes = 4;
constexpr std::size_t most_anchors = 6;
/// The probability of a step that every pass takes, but not always at the same point.
constexpr double nearly_sure = 0.99;

/// For each shift, how far back from its end the log equals itself so shifted: the Z algorithm.
std::vector<std::size_t> matches_by_shift(LeaseLog log) {
  const auto from_end = log.rbegin();
  const auto size = static_cast<std::ptrdiff_t>(log.size());
  std::vector<std::size_t> matches(log.size());
  for (std::ptrdiff_t shift = 1, left = 0, right = 0; shift < size; ++shift) {
    std::ptrdiff_t length = 0;
    if (shift < right) {
      length = std::min(right - shift, static_cast<std::ptrdiff_t>(matches[shift - left]));
    }
    while (shift + length < size && from_end[length] == from_end[shift + length]) ++length;
    if (shift + length > right) {
      left = shift;
      right = shift + length;
    }
    matches[shift] = static_cast<std::size_t>(length);
  }
  return matches;
}

struct Sightings {
  std::size_t count = 0;
  std::size_t first = 0;
  std::size_t last = 0;
  std::size_t least_gap = SIZE_MAX;
  std::size_t most_gap = 0;
};

std::vector<Sightings> sightings_in(LeaseLog log, std::size_t groups) {
  std::vector<Sightings> all(groups);
  for (std::size_t at = 0; at < log.size(); ++at) {
    Sightings& seen = all[log[at]];
    if (seen.count++ == 0) {
      seen.first = at;
    } else {
      seen.least_gap = std::min(seen.least_gap, at - seen.last);
      seen.most_gap = std::max(seen.most_gap, at - seen.last);
    }
    seen.last = at;
  }
  return all;
}

/// Groups that may mark the start of a pass: the most regular, no two of which are as frequent.
std::vector<std::uint32_t> anchors_among(const std::vector<Sightings>& all, std::size_t leases) {
  std::vector<std::uint32_t> regular;
  for (std::uint32_t group = 0; group < all.size(); ++group) {
    const Sightings& seen = all[group];
    if (seen.count > least_passes && 2 * (seen.last - seen.first) > leases)
      regular.push_back(group);
  }
  std::ranges::sort(regular, {}, [&](std::uint32_t group) {
    const Sightings& seen = all[group];
    return std::pair(static_cast<double>(seen.most_gap) / static_cast<double>(seen.least_gap),
                     seen.first);
  });
  std::vector<std::uint32_t> anchors;
  for (const std::uint32_t group : regular) {
    const auto count_of = [&](std::uint32_t anchor) { return all[anchor].count; };
    if (std::ranges::count(anchors, all[group].count, count_of) == 0) anchors.push_back(group);
    if (anchors.size() == most_anchors) break;
  }
  return anchors;
}

/// The log as passes that each begin with one group.
class Passes {
 public:
  Passes(LeaseLog log, std::size_t groups, std::uint32_t anchor) : is_fixed_(groups) {
    auto start = std::ranges::find(log, anchor);
    begin_ = static_cast<std::size_t>(start - log.begin());
    for (auto end = start; (end = std::find(start + 1, log.end(), anchor)) != log.end();
         start = end) {
      passes_.emplace_back(start, end);
    }
    keep_equally_frequent();
    keep_equally_placed();
  }

  /// The steps that every pass takes, in the same order.
  [[nodiscard]] const std::vector<std::uint32_t>& frame() const noexcept { return frame_; }

  [[nodiscard]] Recurrence describe() const {
    // What each pass took after each step of the frame.
    std::vector<std::vector<LeaseLog>> gaps(frame_.size());
    for (const LeaseLog pass : passes_) {
      auto fixed = pass.begin();
      for (std::vector<LeaseLog>& gap : gaps) {
        const auto next = std::find_if(fixed + 1, pass.end(), [&](auto g) { return is_fixed_[g]; });
        if (next > fixed + 1) gap.emplace_back(fixed + 1, next);
        fixed = next;
      }
    }
    Recurrence found{{}, begin_, static_cast<double>(passes_.size())};
    for (std::size_t i = 0; i < frame_.size(); ++i) {
      found.steps.push_back({frame_[i]});
      if (!gaps[i].empty()) describe_gap(gaps[i], found.steps);
    }
    return found;
  }

 private:
  void keep_equally_frequent() {
    std::vector<std::size_t> expected(is_fixed_.size());
    std::vector<std::size_t> counts(is_fixed_.size());
    std::vector<std::uint32_t> fixed;
    for (const std::uint32_t group : passes_.front()) {
      if (expected[group]++ == 0) fixed.push_back(group);
    }
    for (const LeaseLog pass : passes_) {
      for (const std::uint32_t group : pass) ++counts[group];
      std::erase_if(fixed, [&](std::uint32_t group) {
        return std::exchange(counts[group], 0) != expected[group];
      });
    }
    for (const std::uint32_t group : fixed) is_fixed_[group] = true;
  }

  void keep_equally_placed() {
    for (const std::uint32_t group : passes_.front()) {
      if (is_fixed_[group]) frame_.push_back(group);
    }
    std::vector<bool> stays_fixed = is_fixed_;
    for (const LeaseLog pass : passes_) {
      auto expected = frame_.begin();
      for (const std::uint32_t group : pass) {
        if (is_fixed_[group] && *expected++ != group) stays_fixed[group] = false;
      }
    }
    is_fixed_ = std::move(stays_fixed);
    std::erase_if(frame_, [&](std::uint32_t group) { return !is_fixed_[group]; });
  }

  void describe_gap(const std::vector<LeaseLog>& taken, std::vector<Pass::Step>& steps) const {
    const auto probability = [&](auto count) {
      return std::min(static_cast<double>(count) / static_cast<double>(passes_.size()),
                      nearly_sure);
    };
    // Of blocks that are skipped all together, as step caches do, only the first is in doubt.
    const auto is_as_first = [&](LeaseLog run) { return std::ranges::equal(run, taken.front()); };
    if (4 * taken.size() >= passes_.size() && std::ranges::all_of(taken, is_as_first)) {
      steps.push_back({taken.front().front(), 0, probability(taken.size())});
      for (const std::uint32_t group : taken.front().subspan(1)) steps.push_back({group});
      return;
    }
    std::vector<std::uint32_t> groups;
    for (const LeaseLog run : taken) groups.insert(groups.end(), run.begin(), run.end());
    std::ranges::sort(groups);
    for (auto first = groups.begin(); first != groups.end();) {
      const auto end = std::upper_bound(first, groups.end(), *first);
      steps.push_back({*first, 0, probability(end - first)});
      first = end;
    }
  }

  std::size_t begin_ = 0;
  std::vector<LeaseLog> passes_;
  std::vector<bool> is_fixed_;  // for each group
  std::vector<std::uint32_t> frame_;
};

/// A pass is then as long as the most used group takes to come again.
std::optional<Recurrence> describe_disorder(const std::vector<Sightings>& all, std::size_t leases) {
  const auto passes = static_cast<double>(std::ranges::max(all, {}, &Sightings::count).count);
  Recurrence found{{}, 0, passes};
  for (std::size_t group = 0; group < all.size(); ++group) {
    const auto count = static_cast<double>(all[group].count);
    if (count > 0) found.steps.push_back({group, 0, nearly_sure * count / passes});
  }
  if (leases < 2 * least_passes * found.steps.size()) return std::nullopt;
  return found;
}

}  // namespace

std::optional<Recurrence> find_exact_pass(LeaseLog log, std::size_t groups) {
  const std::vector<std::size_t> matches = matches_by_shift(log);
  const auto is_a_round = [&](LeaseLog pass) {
    return std::ranges::count(sightings_in(pass, groups), 1, &Sightings::count) == std::ssize(pass);
  };
  std::size_t period = 0;
  std::size_t covered = 0;
  for (std::size_t shift = 2; shift < log.size(); ++shift) {
    if (shift + matches[shift] <= covered) continue;
    if (matches[shift] >= shift ||
        (shift == groups && matches[shift] >= 3 && is_a_round(log.last(shift)))) {
      period = shift;
      covered = shift + matches[shift];
    }
  }
  if (period == 0) return std::nullopt;
  Recurrence found{
      {}, log.size() - covered, static_cast<double>(covered) / static_cast<double>(period)};
  for (const std::uint32_t group : log.subspan(found.begin, period)) found.steps.push_back({group});
  return found;
}

std::optional<Recurrence> find_varying_pass(LeaseLog log, std::size_t groups) {
  const std::vector<Sightings> all = sightings_in(log, groups);
  std::optional<Recurrence> best;
  std::ptrdiff_t most_sure = 0;
  for (const std::uint32_t anchor : anchors_among(all, log.size())) {
    const Passes passes(log, groups, anchor);
    if (passes.frame().size() == 1) continue;  // any group would do as well
    Recurrence found = passes.describe();
    const auto sure = std::ranges::count_if(found.steps, &Pass::Step::is_sure);
    if (sure > most_sure) best = std::move(found);
    most_sure = std::max(most_sure, sure);
  }
  return best ? std::move(best) : describe_disorder(all, log.size());
}

}  // namespace hoist::residency
