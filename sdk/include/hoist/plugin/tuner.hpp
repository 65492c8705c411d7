// Finds the fastest of several ways to launch a kernel. It only decides: the caller launches and
// times. Each trial can thus be a launch that was wanted anyway.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace hoist::plugin {

/// A key names a kernel, its candidates, a device and a size. Any thread may use a tuner.
class Tuner {
 public:
  /// Each candidate is judged by the best of this many timings. The first may include compiling.
  static constexpr unsigned rounds = 3;

  /// As Host::recall and Host::remember.
  using Recall = std::function<std::uint64_t(const std::string& key)>;
  using Remember = std::function<void(const std::string& key, std::uint64_t value)>;

  struct Choice {
    std::size_t candidate = 0;
    bool is_trial = false;  ///< `report` wants its time; if not, it has won
  };

  Tuner(Recall recall, Remember remember)
      : recall_(std::move(recall)), remember_(std::move(remember)) {}

  /// Candidates take turns until there is a winner. A trial that is never reported is repeated.
  Choice choose(const std::string& key, std::size_t candidates) {
    const std::lock_guard lock(mutex_);
    Contest& contest = find(key, candidates);
    if (contest.winner) return {*contest.winner, false};
    std::size_t next = 0;
    do {
      next = contest.turn++ % candidates;
    } while (contest.entries[next].is_done());
    return {next, true};
  }

  [[nodiscard]] std::optional<std::size_t> winner(const std::string& key, std::size_t candidates) {
    const std::lock_guard lock(mutex_);
    return find(key, candidates).winner;
  }

  /// Lower is better. `key` has been asked about before.
  void report(const std::string& key, std::size_t candidate, double cost) {
    const std::lock_guard lock(mutex_);
    Contest& contest = contests_.at(key);
    if (contest.winner) return;
    Entry& entry = contest.entries.at(candidate);
    entry.cost = std::min(entry.cost, cost);
    ++entry.timings;
    decide(key, contest);
  }

  /// The device cannot launch this candidate. If it had won, the contest starts again.
  void withdraw(const std::string& key, std::size_t candidate) {
    const std::lock_guard lock(mutex_);
    Contest& contest = contests_.at(key);
    contest.entries.at(candidate) = {.timings = rounds};
    if (contest.winner == candidate) contest.winner.reset();
    if (!contest.winner) decide(key, contest);
  }

 private:
  struct Entry {
    double cost = std::numeric_limits<double>::infinity();
    unsigned timings = 0;

    [[nodiscard]] bool is_done() const noexcept { return timings >= rounds; }
  };

  /// Without a winner, some entry is not done.
  struct Contest {
    std::vector<Entry> entries;
    std::size_t turn = 0;
    std::optional<std::size_t> winner;
  };

  Contest& find(const std::string& key, std::size_t candidates) {
    if (const auto known = contests_.find(key); known != contests_.end()) return known->second;
    Contest contest{std::vector<Entry>(candidates), 0, std::nullopt};
    const std::uint64_t number = candidates == 1 ? 1 : recall_(key);
    if (number >= 1 && number <= candidates) contest.winner = number - 1;
    return contests_.emplace(key, std::move(contest)).first->second;
  }

  void decide(const std::string& key, Contest& contest) const {
    const std::vector<Entry>& entries = contest.entries;
    if (!std::ranges::all_of(entries, &Entry::is_done)) return;
    const std::size_t best = std::ranges::min_element(entries, {}, &Entry::cost) - entries.begin();
    contest.winner = best;
    remember_(key, best + 1);
  }

  const Recall recall_;
  const Remember remember_;
  std::mutex mutex_;  // guards contests_
  std::map<std::string, Contest> contests_;
};

}  // namespace hoist::plugin
