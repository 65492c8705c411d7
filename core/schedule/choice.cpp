#include "schedule/choice.hpp"

#include <algorithm>

#include "schedule/placement.hpp"

namespace hoist::schedule {
namespace {

/// How far into its type's queue a lane looks for an operation that suits it.
constexpr std::size_t lookahead = 32;

/// A lost device fails its work at once, and so would seem the best place for all of its type's.
bool is_passed_over(const Lane& lane) {
  const auto is_lost = [](const Lane* one) { return one->station->device->is_lost(); };
  return is_lost(&lane) && !std::ranges::all_of(lane.station->type->lanes, is_lost);
}

Outlook outlook_of(const Lane& lane, const Node& node, Precedence precedence,
                   Clock::time_point now) {
  const auto queued =
      std::ranges::count_if(lane.target->ready.foremost(lookahead),
                            [&](const Node* own) { return precedence(*own, node); });
  return {.ahead = lane.in_flight.size() + static_cast<std::size_t>(queued),
          .elapsed = lane.in_flight.empty() ? Seconds{} : now - lane.head_started,
          .typical = lane.typical,
          .paused = lane.station->paused || is_passed_over(lane)};
}

Node* share_of_type(const Lane& lane, Precedence precedence) {
  Target& type = *lane.station->type;
  if (type.lanes.size() == 1) return type.ready.front();
  if (is_passed_over(lane)) return nullptr;
  // What a stream has been given cannot go to the idle device if this one turns out to be slow.
  const auto is_idle = [](const Lane* one) {
    return one->in_flight.empty() && !one->station->paused && !is_passed_over(*one);
  };
  if (!is_idle(&lane) && std::ranges::any_of(type.lanes, is_idle)) return nullptr;

  const std::vector<Node*> nodes = type.ready.foremost(lookahead);
  std::vector<std::span<const Seconds>> moves(nodes.size());
  std::ranges::transform(nodes, moves.begin(),
                         [](const Node* node) { return std::span(node->details->move_costs); });

  const Clock::time_point now = Clock::now();
  const auto mine =
      static_cast<std::size_t>(std::ranges::find(type.lanes, &lane) - type.lanes.begin());
  std::vector<Outlook> devices(type.lanes.size());
  std::ranges::transform(type.lanes, devices.begin(), [&](const Lane* other) {
    return outlook_of(*other, *nodes.front(), precedence, now);
  });
  const std::optional<std::size_t> chosen = first_dealt_to(mine, devices, moves);
  return chosen ? nodes[*chosen] : nullptr;
}

Node* choose_compute(const Lane& lane, Precedence precedence) {
  Node* own = lane.target->ready.front();
  if (precedence.first_of(own, lane.station->type->ready.front()) == own) return own;
  return precedence.first_of(own, share_of_type(lane, precedence));
}

/// Whether `node` has to wait for all that `ahead` does, and so loses nothing behind it.
bool waits_as_long(const Node& node, const Node& ahead) {
  return std::ranges::all_of(ahead.details->followed, [&](const backend::Fence& theirs) {
    return std::ranges::any_of(node.details->fences, [&](const backend::Fence& ours) {
      return ours.stream == theirs.stream && ours.tick >= theirs.tick;
    });
  });
}

// A stream that waits for another holds up all that is behind it. So of several lanes the first
// takes nothing that waits, and no operation is put behind a wait that it could do without, unless
// it has waits of its own and was due later anyway.
Node* choose_transfer(const Lane& lane, Precedence precedence) {
  Target& target = *lane.target;
  Node* prompt = target.ready.front();
  if (lane.index == 0) return prompt;

  Node* follower = target.following.front();
  for (const Node* ahead : lane.in_flight) {
    if (!ahead->follows()) continue;
    prompt = nullptr;
    if (follower != nullptr && precedence(*follower, *ahead) && !waits_as_long(*follower, *ahead)) {
      follower = nullptr;
    }
  }
  return precedence.first_of(prompt, follower);
}

}  // namespace

bool has_candidates(const Lane& lane, Precedence precedence) {
  if (!lane.computes()) return choose_transfer(lane, precedence) != nullptr;
  return !lane.target->ready.empty() ||
         (!lane.station->type->ready.empty() && !is_passed_over(lane));
}

Node* choose_next(const Lane& lane, Precedence precedence) {
  return lane.computes() ? choose_compute(lane, precedence) : choose_transfer(lane, precedence);
}

}  // namespace hoist::schedule
