// The engine's questions: which ways there are between two places, and what they cost.
#include "transfer/survey.hpp"

#include "base/fail.hpp"
#include "transfer/engine.hpp"

namespace hoist::transfer {
namespace {

bool can_convert(const Port* port, DType from, DType to) try {
  if (port == nullptr || from == to || !port->device.capabilities().convert) return false;
  port->device.prepare_conversion(from, to);
  return true;
} catch (const Error& error) {
  if (error.code() == ErrorCode::device_lost) throw;
  return false;
}

Query::End end_of(const Terminus& end, bool is_pinned, const Terminus& other) {
  if (end.port != nullptr)
    return {Query::End::Kind::device, end.dtype, false, end.port->device.id()};
  if (end.file != nullptr) return {Query::End::Kind::file, end.dtype};
  const bool suits = is_pinned || (other.port != nullptr && other.port->takes_pageable_memory());
  return {suits ? Query::End::Kind::pinned : Query::End::Kind::pageable, end.dtype};
}

}  // namespace

Ways Survey::estimate() const {
  return rank_ways(query, [this](Hop hop) { return gauge(hop).estimate(); });
}

Ways Survey::measure() const {
  return rank_ways(query, [this](Hop hop) { return links.measured(hop, from, to); });
}

Route Survey::report() const {
  const Ways ways = measure();
  const Way& best = ways.front();
  Route route{best.strategy, explain(query, ways), best.predicted,
              (query.elements - 1) / best.chunk + 1};
  for (const auto& [hop, element_bytes, link] : best.legs) {
    route.legs.push_back({name_leg(query, hop), query.elements * element_bytes, link.latency,
                          link.bandwidth, gauge(hop).is_measured()});
  }
  return route;
}

Survey Engine::survey(const Spot& from, const Spot& to, std::uint64_t elements) {
  birthplace_.refuse_if_inherited();
  if (from.dtype != to.dtype && !(is_castable(from.dtype) && is_castable(to.dtype))) {
    fail(ErrorCode::unsupported, "cannot convert {} to {}; only f32, f16, bf16 and fp8 convert",
         name_of(from.dtype), name_of(to.dtype));
  }
  const auto terminus = [&](const Spot& spot) {
    Port* port = spot.device != nullptr ? &links_.port(*spot.device) : nullptr;
    if (port != nullptr && port->device.info().host_addressable) port = nullptr;
    return Terminus{port, spot.file, spot.dtype};
  };
  const Terminus source = terminus(from);
  const Terminus target = terminus(to);
  Query query{.from = end_of(source, from.is_pinned, target),
              .to = end_of(target, to.is_pinned, source),
              .elements = elements,
              .slot_bytes = settings_.chunk,
              .slice = settings_.slice,
              .threads = threads_};
  query.from.can_convert = can_convert(source.port, from.dtype, to.dtype);
  query.to.can_convert = can_convert(target.port, from.dtype, to.dtype);
  if (source.port != nullptr && target.port != nullptr) {
    query.is_one_device = source.port == target.port;
    query.shares_pinned_memory =
        from.device->description().pin_domain == to.device->description().pin_domain;
    if (!query.is_one_device) query.peering = links_.peering(*source.port, *target.port);
  }
  return {links_, source, target, query};
}

Route Engine::route(const Spot& from, const Spot& to, std::uint64_t elements) {
  if (from.dtype == to.dtype && block_of(from.dtype).elements > 1) {
    return route({from.device, from.file, from.is_pinned}, {to.device, to.file, to.is_pinned},
                 bytes_of(from.dtype, {elements}));
  }
  if (bytes_of(from.dtype, {elements}) == 0 || bytes_of(to.dtype, {elements}) == 0) {
    return {Strategy::none, "there is nothing to copy"};
  }
  return survey(from, to, elements).report();
}

Seconds Engine::move_cost(const backend::Device* from, const backend::Device& to,
                          std::uint64_t bytes) {
  if (from == &to || bytes == 0) return {};
  return survey({from}, {&to}, bytes).estimate().front().predicted;
}

}  // namespace hoist::transfer
