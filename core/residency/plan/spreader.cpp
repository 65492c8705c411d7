#include "residency/plan/spreader.hpp"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

namespace hoist::residency {

std::uint64_t total_of(const Residency& resident) noexcept {
  return std::reduce(resident.begin(), resident.end());
}

Residency all_resident(const Pass& pass) { return least_resident(pass, 0, false); }

Residency least_resident(const Pass& pass, std::uint64_t limit, bool may_cut) {
  Residency least(pass.groups.size());
  std::ranges::transform(pass.groups, least.begin(), [&](const Pass::Group& group) {
    if (group.stays) return group.bytes;
    if (group.bytes <= limit) return std::uint64_t{0};
    if (!may_cut) return group.bytes;
    const auto cut = std::ranges::lower_bound(group.cuts, group.bytes - limit);
    return cut == group.cuts.end() ? group.bytes : *cut;
  });
  return least;
}

std::uint64_t longest_stretch(const Pass& pass, const Residency& resident,
                              std::uint64_t limit) noexcept {
  std::uint64_t longest = 0;
  for (std::size_t group = 0; group < resident.size(); ++group) {
    const std::uint64_t stretch = pass.groups[group].bytes - resident[group];
    if (stretch <= limit) longest = std::max(longest, stretch);
  }
  return longest;
}

bool has_cuts(const Pass& pass, const Residency& resident) noexcept {
  return !std::ranges::equal(resident, pass.groups, [](auto bytes, const Pass::Group& group) {
    return bytes == 0 || bytes == group.bytes;
  });
}

/// Starts from the most that may be resident, and drops groups to their least until the rest fits.
class Spreader::Draft {
 public:
  Draft(const Spreader& spreader, const Request& request)
      : spreader_(spreader),
        request_(request),
        resident_(request.most),
        bytes_(total_of(resident_)) {}

  [[nodiscard]] std::uint64_t excess() const noexcept {
    return bytes_ - std::min(bytes_, request_.room);
  }

  [[nodiscard]] std::uint64_t droppable(Groups groups) const noexcept {
    std::uint64_t bytes = 0;
    for (const std::size_t group : groups) bytes += droppable(group);
    return bytes;
  }

  void drop_in_order(Groups groups, std::uint64_t bytes) {
    const std::uint64_t before = bytes_;
    for (const std::size_t group : groups) {
      if (before - bytes_ >= bytes) return;
      set(group, request_.least[group]);
    }
  }

  /// Finds the lowest rate of streaming that drops `bytes`.
  void drop_evenly(Groups groups, std::uint64_t bytes) {
    if (bytes == 0) return;
    if (droppable(groups) <= bytes) return drop_in_order(groups, bytes);
    const std::vector<Choice> choices = choices_among(groups);
    double streamed_seconds = 0;
    std::uint64_t longest = 0;
    for (const Choice& choice : choices) {
      streamed_seconds += choice.streamed_seconds;
      longest = std::max(longest, choice.bytes);
    }
    const std::uint64_t bank = std::max(2 * longest, request_.ring_bytes) - longest;

    double rate = streamed_seconds +
                  static_cast<double>(bytes) * spreader_.byte_seconds_[groups[groups.size() / 2]];
    double too_low = 0;
    double enough = std::numeric_limits<double>::infinity();
    std::vector<std::size_t> best(groups.begin(), groups.end());
    std::vector<std::size_t> dropped;
    for (int attempt = 0; attempt < 24 && too_low < 0.9999 * enough; ++attempt) {
      const std::uint64_t got = stream_at(rate, bank, choices, dropped);
      if (got >= bytes) {
        best.swap(dropped);
        if (got - bytes < longest) break;
      }
      (got >= bytes ? enough : too_low) = rate;
      const double wanted = static_cast<double>(bytes) + static_cast<double>(longest) / 2;
      rate *= std::clamp(wanted / static_cast<double>(got + 1), 0.25, 4.0);
      if (rate <= too_low || rate >= enough) rate = std::min((too_low + enough) / 2, 2 * too_low);
    }
    drop_in_order(best, bytes);
  }

  /// Gives what room is left to the groups of most worth.
  Residency finish() && {
    const auto by_worth = std::views::reverse(spreader_.all_);
    for (const std::size_t group : by_worth) {
      if (request_.most[group] - resident_[group] <= left()) set(group, request_.most[group]);
    }
    if (!request_.may_cut) return std::move(resident_);
    for (const std::size_t group : by_worth) {
      if (left() == 0 || resident_[group] == request_.most[group]) continue;
      const std::vector<std::uint64_t>& cuts = spreader_.pass_.groups[group].cuts;
      const auto beyond = std::ranges::upper_bound(cuts, resident_[group] + left());
      if (beyond != cuts.begin()) set(group, beyond[-1]);
    }
    return std::move(resident_);
  }

 private:
  /// A beat, at which `bytes` of its group may be dropped.
  struct Choice {
    const Beat* beat;
    std::uint64_t bytes;
    double streamed_seconds;  ///< of what is not resident in any case
  };

  [[nodiscard]] std::vector<Choice> choices_among(Groups groups) const {
    std::vector<bool> is_open(resident_.size());
    for (const std::size_t group : groups) is_open[group] = true;
    std::vector<Choice> choices;
    choices.reserve(spreader_.beats_.size());
    for (const Beat& beat : spreader_.beats_) {
      const std::size_t group = beat.group;
      const std::uint64_t streamed = spreader_.pass_.groups[group].bytes - resident_[group];
      choices.push_back({&beat, beat.is_first_use && is_open[group] ? droppable(group) : 0,
                         static_cast<double>(streamed) * spreader_.byte_seconds_[group]});
    }
    return choices;
  }

  /// As in drawing a line on a grid: the link earns `rate` seconds in a pass, and a group is
  /// streamed once half of its cost is earned. The link runs at most `bank` bytes ahead or behind.
  std::uint64_t stream_at(double rate, std::uint64_t bank, std::span<const Choice> choices,
                          std::vector<std::size_t>& dropped) const {
    dropped.clear();
    std::uint64_t bytes = 0;
    double earned = 0;
    for (const Choice& choice : choices) {
      earned += rate * choice.beat->share - choice.streamed_seconds;
      if (choice.bytes == 0) continue;
      const double byte_seconds = spreader_.byte_seconds_[choice.beat->group];
      const double most = static_cast<double>(bank) * byte_seconds;
      const double cost = static_cast<double>(choice.bytes) * byte_seconds;
      earned = std::clamp(earned, -most, most);
      if (earned < cost / 2) continue;
      earned -= cost;
      bytes += choice.bytes;
      dropped.push_back(choice.beat->group);
    }
    return bytes;
  }

  [[nodiscard]] std::uint64_t droppable(std::size_t group) const noexcept {
    return resident_[group] - request_.least[group];
  }
  [[nodiscard]] std::uint64_t left() const noexcept {
    return request_.room - std::min(bytes_, request_.room);
  }
  void set(std::size_t group, std::uint64_t bytes) noexcept {
    bytes_ += bytes - std::exchange(resident_[group], bytes);
  }

  const Spreader& spreader_;
  const Request& request_;
  Residency resident_;
  std::uint64_t bytes_;
};

Spreader::Spreader(const Pass& pass) : pass_(pass) {
  for (const Pass::Group& group : pass.groups) {
    constexpr double instant = 1e-18;
    const auto bytes = static_cast<double>(std::max<std::uint64_t>(group.bytes, 1));
    byte_seconds_.push_back(std::max(group.load_seconds / bytes, instant));
  }
  find_beats();
  rank_groups();
  for (const double sure_share : {0.0, 1.0, 0.5, 0.25, 0.75}) {
    tactics_.push_back({false, sure_share});
    if (tier_ends_.size() > 1) tactics_.push_back({true, sure_share});
    if (unsure_.empty() || sure_.empty()) break;
  }
}

// A little of the time goes by size, so that steps which take none are still spread.
void Spreader::find_beats() {
  const double compute = compute_seconds(pass_);
  const auto size = [&](const Pass::Step& step) {
    return static_cast<double>(pass_.groups[step.group].bytes + 1);
  };
  double all_sizes = 0;
  for (const Pass::Step& step : pass_.steps) all_sizes += size(step);
  const double by_size = compute > 0 ? 0.02 : 1;

  std::vector<bool> seen(pass_.groups.size());
  double share = 0;
  for (const Pass::Step& step : pass_.steps) {
    share += by_size * size(step) / all_sizes;
    if (step.is_sure()) {
      beats_.push_back({step.group, std::exchange(share, 0), !seen[step.group]});
      seen[step.group] = true;
    }
    if (compute > 0) share += (1 - by_size) * step.probability * step.compute_seconds / compute;
  }
  if (!beats_.empty()) beats_.front().share += share;
}

void Spreader::rank_groups() {
  worth_.resize(pass_.groups.size());
  std::vector<bool> is_sure(pass_.groups.size());
  for (const Pass::Step& step : pass_.steps) {
    worth_[step.group] += step.probability * byte_seconds_[step.group];
    if (step.is_sure()) is_sure[step.group] = true;
  }
  all_.resize(pass_.groups.size());
  std::iota(all_.begin(), all_.end(), std::size_t{0});
  std::ranges::sort(all_, {}, [&](std::size_t group) { return std::pair(worth_[group], group); });
  for (const std::size_t group : all_) {
    (is_sure[group] ? sure_ : worth_[group] > 0 ? unsure_ : unused_).push_back(group);
  }

  constexpr double same_worth = 1.15;
  for (std::size_t first = 0, end = 1; end <= sure_.size(); ++end) {
    if (end == sure_.size() || worth_[sure_[end]] > same_worth * worth_[sure_[first]]) {
      tier_ends_.push_back(first = end);
    }
  }
}

Residency Spreader::choose(const Request& request, const Tactic& tactic) const {
  Draft draft(*this, request);
  draft.drop_in_order(unused_, draft.excess());
  const auto sure_bytes =
      static_cast<std::uint64_t>(tactic.sure_share * static_cast<double>(draft.droppable(sure_)));
  draft.drop_in_order(unsure_, draft.excess() - std::min(draft.excess(), sure_bytes));
  if (tactic.cheapest_first) {
    std::size_t first = 0;
    for (const std::size_t end : tier_ends_) {
      draft.drop_evenly(Groups(sure_).subspan(first, end - first), draft.excess());
      first = end;
    }
  }
  draft.drop_evenly(sure_, draft.excess());
  draft.drop_in_order(all_, draft.excess());
  return std::move(draft).finish();
}

}  // namespace hoist::residency
