#include "schedule/hazards.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "backend/memory.hpp"
#include "base/access.hpp"

namespace hoist::schedule {
namespace {

void add_reader(std::vector<NodePtr>& readers, const NodePtr& node) {
  if (readers.size() == readers.capacity()) {
    std::erase_if(readers, [](const NodePtr& reader) { return reader->retired; });
    readers.reserve(2 * readers.size());
  }
  readers.push_back(node);
}

void note(std::vector<Hazard>& found, const NodePtr& node, const NodePtr& earlier, Bond bond) {
  if (!earlier || earlier == node) return;
  if (!found.empty() && found.back().earlier == earlier && found.back().bond == bond) return;
  found.push_back({earlier, bond});
}

Region part_of(const Region& region, std::uint64_t from, std::uint64_t to) {
  if (region.host.empty()) return region.buffer.slice(from, to - from);
  return region.host.subspan(from, to - from);
}

}  // namespace

Hazards::Extent::Extent(const Region& region)
    : begin{0, reinterpret_cast<std::uintptr_t>(region.host.data())}, end(begin) {
  if (const backend::Memory* memory = Access::memory(region.buffer).get()) {
    // Memory that the host can address may be named either way.
    begin = memory->device().info().host_addressable
                ? Address{0, reinterpret_cast<std::uintptr_t>(region.buffer.data())}
                : Address{reinterpret_cast<std::uintptr_t>(memory), Access::offset(region.buffer)};
  }
  end = {begin.space, begin.offset + region.bytes()};
}

void carve(std::vector<Region>& pieces, const Region& bounds, std::vector<Region>& inside) {
  const Hazards::Extent cover(bounds);
  std::vector<Region> rest;
  for (const Region& piece : pieces) {
    const Hazards::Extent whole(piece);
    const Hazards::Address begin = std::max(whole.begin, cover.begin);
    const Hazards::Address end = std::min(whole.end, cover.end);
    if (begin >= end) {
      rest.push_back(piece);
      continue;
    }
    const std::uint64_t from = begin.offset - whole.begin.offset;
    const std::uint64_t to = end.offset - whole.begin.offset;
    inside.push_back(part_of(piece, from, to));
    if (from > 0) rest.push_back(part_of(piece, 0, from));
    if (to < piece.bytes()) rest.push_back(part_of(piece, to, piece.bytes()));
  }
  pieces = std::move(rest);
}

bool Hazards::Stretch::is_spoilt() const {
  return writer && writer->failure && !writer->failure->seen && !buffer.expired();
}

bool Hazards::Stretch::matters() const {
  const auto is_live = [](const NodePtr& node) { return node && !node->retired; };
  return is_live(writer) || is_spoilt() || std::ranges::any_of(readers, is_live);
}

Hazards::Map::iterator Hazards::cut(Address at) {
  const auto next = stretches_.lower_bound(at);
  if (next == stretches_.begin()) return next;
  Stretch& before = std::prev(next)->second;
  if (before.end <= at) return next;
  const auto tail = stretches_.emplace_hint(next, at, before);
  before.end = at;
  return tail;
}

void Hazards::sweep() {
  if (stretches_.size() < sweep_at_) return;
  std::erase_if(stretches_, [](const auto& entry) { return !entry.second.matters(); });
  sweep_at_ = 2 * stretches_.size() + 64;
}

void Hazards::read(const NodePtr& node, const Region& region, std::vector<Hazard>& found) {
  if (region.bytes() == 0) return;
  sweep();
  auto [at, end] = Extent(region);
  cut(end);
  for (auto entry = cut(at); at < end; ++entry) {
    if (entry == stretches_.end() || at < entry->first) {
      const Address gap_end = entry == stretches_.end() ? end : std::min(end, entry->first);
      entry = stretches_.emplace_hint(entry, at, Stretch{gap_end});
    }
    Stretch& stretch = entry->second;
    const bool is_past = stretch.writer && stretch.writer->has_ended() && !stretch.is_spoilt();
    note(found, node, stretch.writer, is_past ? Bond::order : Bond::data);
    add_reader(stretch.readers, node);
    at = stretch.end;
  }
}

void Hazards::write(const NodePtr& node, const Region& region, std::vector<Hazard>& found) {
  if (region.bytes() == 0) return;
  sweep();
  const auto [begin, end] = Extent(region);
  const auto last = cut(end);
  for (auto entry = cut(begin); entry != last; entry = stretches_.erase(entry)) {
    note(found, node, entry->second.writer, Bond::order);
    for (const NodePtr& reader : entry->second.readers) note(found, node, reader, Bond::order);
  }
  // The host's memory has no owner to watch, so the node stands in for one.
  std::shared_ptr<const void> owner = Access::memory(region.buffer);
  stretches_.emplace_hint(last, begin, Stretch{end, node, owner ? owner : node});
}

}  // namespace hoist::schedule
