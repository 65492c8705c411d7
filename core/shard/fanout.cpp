#include "shard/fanout.hpp"

#include <algorithm>
#include <utility>

namespace hoist::shard {
namespace {

class Spreading {
 public:
  Spreading(const Fanout& fanout, bool uses_relay) : fanout_(&fanout) {
    senders_.push_back({fanout.source(), {}});
    for (std::size_t i = 0; i < fanout.devices; ++i) waiting_.push_back(i);
    if (uses_relay) deliver(0, fanout.relay());
    while (!waiting_.empty()) deliver_soonest();
  }

  std::vector<Delivery> deliveries;
  Seconds end{};

 private:
  struct Sender {
    std::size_t place;
    Seconds free;
  };

  [[nodiscard]] Seconds arrival(std::size_t sender, std::size_t to) const {
    return senders_[sender].free + fanout_->cost(senders_[sender].place, to);
  }

  void deliver_soonest() {
    std::pair<std::size_t, std::size_t> best{0, waiting_.front()};
    Seconds soonest = Seconds::max();
    for (std::size_t sender = 0; sender < senders_.size(); ++sender) {
      for (const std::size_t to : waiting_) {
        if (const Seconds time = arrival(sender, to); time < soonest) {
          soonest = time;
          best = {sender, to};
        }
      }
    }
    deliver(best.first, best.second);
  }

  void deliver(std::size_t sender, std::size_t to) {
    const Seconds time = arrival(sender, to);
    const std::size_t from = senders_[sender].place;
    const bool is_source = from == fanout_->source();
    if (is_source && fanout_->kind == Fanout::Source::file) {
      senders_.clear();
    } else if (is_source ? fanout_->kind == Fanout::Source::device : from != fanout_->relay()) {
      senders_[sender].free = time;
    }
    senders_.push_back({to, time});
    std::erase(waiting_, to);
    deliveries.push_back({from, to});
    end = std::max(end, time);
  }

  const Fanout* fanout_;
  std::vector<Sender> senders_;
  std::vector<std::size_t> waiting_;
};

}  // namespace

std::vector<Delivery> plan_deliveries(const Fanout& fanout) {
  Spreading direct(fanout, false);
  if (fanout.has_relay) {
    Spreading relayed(fanout, true);
    if (relayed.end < direct.end) return std::move(relayed.deliveries);
  }
  return std::move(direct.deliveries);
}

}  // namespace hoist::shard
