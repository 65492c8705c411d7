#pragma once

#include <algorithm>
#include <cstddef>
#include <deque>
#include <iterator>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace hoist::backend::validation {

/// The live things of one kind, and the calls that released the latest of the others.
template <class Key, class Entry>
class Ledger {
 public:
  static constexpr std::size_t most_remembered = 1024;

  void add(const Key& key, Entry entry) { live_.insert_or_assign(key, std::move(entry)); }

  /// Null unless it is live.
  [[nodiscard]] const Entry* find(const Key& key) const {
    const auto found = live_.find(key);
    return found != live_.end() ? &found->second : nullptr;
  }
  /// The live one with the highest key up to this, or null.
  [[nodiscard]] const Entry* find_up_to(const Key& key) const {
    const auto next = live_.upper_bound(key);
    return next != live_.begin() ? &std::prev(next)->second : nullptr;
  }

  /// Empty unless it was live.
  std::optional<Entry> release(const Key& key, const std::string& call) {
    auto node = live_.extract(key);
    if (!node) return std::nullopt;
    if (released_.size() == most_remembered) released_.pop_back();
    released_.emplace_front(key, call);
    return std::move(node.mapped());
  }

  /// What became of one that is not live.
  [[nodiscard]] std::string fate_of(const Key& key) const {
    const auto found = std::ranges::find(released_, key, &Release::first);
    return found != released_.end() ? "it was released by " + found->second
                                    : "it was released long ago, or never made";
  }

 private:
  using Release = std::pair<Key, std::string>;

  std::map<Key, Entry> live_;
  std::deque<Release> released_;  // the latest first
};

}  // namespace hoist::backend::validation
