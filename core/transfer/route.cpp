#include "transfer/route.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace hoist::transfer {
namespace {

using Kind = Query::End::Kind;

/// What it takes one thread to wake the next, and a device to find scratch memory.
constexpr Seconds handover = std::chrono::microseconds(50);
constexpr Seconds scratch_setup = std::chrono::microseconds(100);

std::uint64_t size_at(const Query::End& end) { return block_of(end.dtype).bytes; }

bool needs_host(const Query& query) {
  const Kind from = query.from.kind;
  const Kind to = query.to.kind;
  if (from == Kind::device && to == Kind::device) return !query.shares_pinned_memory;
  const bool has_device = from == Kind::device || to == Kind::device;
  return !has_device || (from != Kind::pinned && to != Kind::pinned);
}

Way way_by(const Query& query, std::optional<Actor> converter, bool as_peers) {
  Way way{.converter = converter, .legs = {}};
  std::uint64_t size = size_at(query.from);
  const auto add = [&](Hop hop) { way.legs.push_back({hop, size}); };
  // A conversion is bound by its wider side.
  const auto convert = [&](Hop hop) {
    if (converter != actor_of(hop)) return;
    way.legs.push_back({hop, std::max(size, size_at(query.to))});
    size = size_at(query.to);
  };

  if (as_peers) {
    add(Hop::peer);
  } else if (query.is_one_device && converter != Actor::host) {
    if (!converter) add(Hop::within);
  } else {
    convert(Hop::convert_at_source);
    if (query.from.kind == Kind::device) add(Hop::download);
    const std::size_t before_host = way.legs.size();
    if (query.from.kind == Kind::file) add(Hop::read);
    convert(Hop::host_cast);
    if (query.to.kind == Kind::file) add(Hop::write);
    if (way.legs.size() == before_host && needs_host(query)) add(Hop::host_copy);
    if (query.to.kind == Kind::device) add(Hop::upload);
  }
  convert(Hop::convert_at_target);

  const bool has_one_actor = actor_of(way.legs.front().hop) == actor_of(way.legs.back().hop);
  way.strategy = as_peers ? Strategy::peer : has_one_actor ? Strategy::direct : Strategy::staged;
  return way;
}

/// No device is busy with it for more than a slice, and it fits a slot wherever the host has a
/// part.
std::uint64_t chunk_of(const Query& query, const Way& way) {
  const std::uint64_t from = size_at(query.from);
  const std::uint64_t to = size_at(query.to);
  // A cast between two devices reads one part of a slot, and writes another.
  const bool holds_both = way.converter == Actor::host && query.from.kind == Kind::device &&
                          query.to.kind == Kind::device;
  std::uint64_t chunk = holds_both ? query.slot_bytes / (from + to) / 64 * 64 : UINT64_MAX;
  for (const Way::Leg& leg : way.legs) {
    const bool on_host = actor_of(leg.hop) == Actor::host;
    if (!on_host) chunk = std::min(chunk, leg.link.chunk_for(query.slice) / leg.element_bytes);
    if (on_host || way.strategy == Strategy::staged) {
      chunk = std::min(chunk, query.slot_bytes / leg.element_bytes);
    }
  }
  if (way.strategy != Strategy::staged) return chunk;

  // The steps of a short transfer overlap too, in chunks that are still worth a handover.
  std::uint64_t least = std::max(512 * kib / from, query.elements / 16 / 64 * 64);
  for (const Way::Leg& leg : way.legs) {
    if (leg.hop != Hop::download && leg.hop != Hop::upload) continue;
    least = std::max(least, leg.link.chunk_for(5 * handover) / leg.element_bytes);
  }
  return std::min(chunk, least);
}

/// The busiest actor sets the pace, and each of the others adds the time of one chunk.
Seconds predict(const Query& query, const Way& way) {
  const auto elements = static_cast<double>(std::max<std::uint64_t>(query.elements, 1));
  const double chunks = std::ceil(elements / static_cast<double>(way.chunk));
  std::array<Seconds, 3> busy{};
  for (const Way::Leg& leg : way.legs) {
    const double calls =
        leg.hop == Hop::peer ? std::max(chunks, static_cast<double>(query.rows)) : chunks;
    busy.at(static_cast<std::size_t>(actor_of(leg.hop))) +=
        calls * leg.link.latency +
        Seconds(elements * static_cast<double>(leg.element_bytes) / leg.link.bandwidth);
  }

  const double share = std::min(static_cast<double>(way.chunk) / elements, 1.0);
  Seconds first_chunk = handover;
  Seconds rest{};
  for (const Actor actor : {Actor::source, Actor::host, Actor::target}) {
    const Seconds time = busy.at(static_cast<std::size_t>(actor));
    if (time > Seconds{}) first_chunk += handover + time * share;
    const double lanes = actor == Actor::host ? std::min<double>(query.threads, chunks) : 1;
    rest = std::max(rest, time / lanes - time * share);
  }
  const bool needs_scratch = way.converter && way.converter != Actor::host && !query.is_one_device;
  return first_chunk + rest + (needs_scratch ? scratch_setup : Seconds{});
}

/// A peer copy leaves the host's memory and both its links to others, which is worth some time.
Seconds cost_of(const Way& way) {
  return way.predicted / (way.strategy == Strategy::peer ? 1.5 : 1);
}

}  // namespace

Ways rank_ways(const Query& query, const std::function<Link(Hop)>& link_of) {
  const bool has_peer = query.peering == Peering::trusted;
  Ways ways;
  if (query.from.dtype == query.to.dtype) {
    if (has_peer) ways.push_back(way_by(query, std::nullopt, true));
    ways.push_back(way_by(query, std::nullopt, false));
  } else {
    if (query.to.can_convert && has_peer) ways.push_back(way_by(query, Actor::target, true));
    if (query.to.can_convert) ways.push_back(way_by(query, Actor::target, false));
    if (query.from.can_convert && !query.is_one_device) {
      ways.push_back(way_by(query, Actor::source, false));
    }
    ways.push_back(way_by(query, Actor::host, false));
  }

  for (Way& way : ways) {
    for (Way::Leg& leg : way.legs) leg.link = link_of(leg.hop);
    way.chunk = chunk_of(query, way);
    way.predicted = predict(query, way);
  }
  for (auto next = ways.begin(); next != ways.end(); ++next) {
    std::rotate(std::ranges::upper_bound(ways.begin(), next, cost_of(*next), {}, cost_of), next,
                next + 1);
  }
  return ways;
}

}  // namespace hoist::transfer
