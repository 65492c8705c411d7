#include "shard/relay.hpp"

#include <ranges>
#include <utility>

namespace hoist::shard {

Relay::Relay(transfer::Engine& transfers, std::span<const Station> stations,
             const std::function<void(const Turn&)>& issue, const RunOptions& options,
             std::uint64_t bytes)
    : transfers_(transfers),
      stations_(stations),
      issue_(issue),
      options_(options),
      bytes_(bytes),
      turns_(stations.size()),
      latest_(stations.size()) {}

void Relay::run(const std::function<Interval()>& route_of) {
  // The operations of more micro-batches than all buffers hold, so that this never starves a stage.
  const std::size_t window = (2 * stations_.size() + 1) * (stations_.size() + 16);
  try {
    for (std::size_t batch = 0; batch < options_.micro_batches; ++batch) {
      while (pending_.size() > window) finish_oldest();
      submit(batch, route_of());
    }
    while (!pending_.empty()) finish_oldest();
  } catch (...) {
    abandon();
    throw;
  }
}

void Relay::submit(std::size_t batch, Interval route) {
  std::optional<Operation> last;
  Buffer carried;
  for (std::size_t index = route.first; index < route.first + route.count; ++index) {
    const Station& station = stations_[index];
    const std::size_t slot = turns_[index]++ % buffers_each_way;
    const Turn turn{batch, station.stage, station.stage.model.device().stream(),
                    station.inputs[slot].slice(0, bytes_), station.outputs[slot].slice(0, bytes_)};
    if (last && bytes_ > 0) {
      last = note(hand_over(carried, turn.input, *last));
    } else if (!last && options_.feed) {
      last = note(options_.feed(batch, turn.input));
    }
    last = latest_[index] = note(take_turn(turn, last));
    carried = turn.output;
  }
  if (options_.drain) note(options_.drain(batch, carried));
}

Operation Relay::take_turn(const Turn& turn, const std::optional<Operation>& arrival) {
  OperationOptions order{.reads = {turn.input}, .writes = {turn.input, turn.output}};
  if (arrival) order.after.push_back(*arrival);
  if (const auto& before = latest_[turn.stage.index]) order.after.push_back(*before);
  return transfers_.scheduler().post(
      *stations_[turn.stage.index].device,
      [&issue = issue_, turn](const schedule::Site& /*site*/) { issue(turn); }, order);
}

Operation Relay::hand_over(const Buffer& from, const Buffer& to, const Operation& written) {
  return transfers_.copy(transfer::bytes_view(from, bytes_), transfer::bytes_view(to, bytes_),
                         {.after = {written}, .reads = {from}, .writes = {to}});
}

const Operation& Relay::note(Operation operation) {
  return pending_.emplace_back(std::move(operation));
}

void Relay::finish_oldest() {
  pending_.front().wait();
  pending_.pop_front();
}

/// Later errors only follow from the first. Waiting for them also clears the buffers of blame.
void Relay::abandon() noexcept {
  for (const Operation& operation : pending_ | std::views::reverse) operation.cancel();
  for (const Operation& operation : pending_) {
    try {
      operation.wait();
    } catch (...) {  // NOLINT(bugprone-empty-catch)
    }
  }
}

}  // namespace hoist::shard
