#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <vector>

namespace hoist::on_host {

/// Calls `body(first, count)` on shares of `total` items, each on a thread of its own, but with at
/// least `least` items in a share.
template <class Body>
void in_shares(std::uint64_t total, std::uint64_t least, unsigned threads, const Body& body) {
  const std::uint64_t shares =
      std::max<std::uint64_t>(std::min<std::uint64_t>(total / least, threads), 1);
  const std::uint64_t share = total / shares;
  std::vector<std::future<void>> others;
  for (std::uint64_t i = 0; i + 1 < shares; ++i) {
    others.push_back(std::async(std::launch::async, [&, i] { body(i * share, share); }));
  }
  const std::uint64_t last = (shares - 1) * share;
  body(last, total - last);
  for (auto& other : others) other.get();
}

}  // namespace hoist::on_host
