#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "transfer/pipeline.hpp"

namespace hoist::transfer {

/// The slots of host memory that chunks pass through on one route. A free slot goes to the most
/// urgent transfer, so that one overtakes a long transfer between two chunks. The last free
/// slot is kept for a transfer more urgent than all that hold one, since those may wait for long.
/// If they do all wait for a dependency, it goes to any transfer that does not.
/// Small copies that have had to wait for a slot share the next one.
///
/// A transfer comes here only when all that it depends on is on its way, so a slot in use is always
/// returned without the help of another.
class Staging : public std::enable_shared_from_this<Staging> {
 public:
  /// Each block has room for all the slots, at least two. They are the same unless the route
  /// recopies.
  Staging(std::shared_ptr<std::byte> first, std::shared_ptr<std::byte> last,
          std::uint64_t slot_bytes, unsigned slots);

  void add(Feed feed);
  /// Priorities have changed.
  void reconsider();

 private:
  using Rank = std::pair<int, std::uint64_t>;
  using Line = std::multimap<Rank, Feed>;

  struct Holder {
    int priority;
    bool can_move;  ///< it waited for no dependency when it took the slot
  };
  static constexpr Holder unheld{-1, false};

  static Rank rank_of(const Feed& feed) {
    return {-int{feed.whole().priority()}, feed.whole().id()};
  }
  void rank_again();
  Line::iterator next_to_serve();
  std::vector<Feed> take_batch(const Feed& first, int priority);
  void give_back(unsigned slot);
  void pump(std::unique_lock<std::mutex>& lock);

  std::shared_ptr<std::byte> first_;
  std::shared_ptr<std::byte> last_;
  std::uint64_t slot_bytes_;

  std::mutex mutex_;  // guards all below; never held while calling the scheduler
  std::vector<unsigned> free_;
  std::vector<Holder> holders_;  // of each slot
  Line waiting_;
  bool all_are_held_back_ = false;  // as the last search of the line found
  std::size_t pumps_since_ranking_ = 0;
  bool pumping_ = false;
};

}  // namespace hoist::transfer
