// Routes in words.
#include <fmt/format.h>

#include <algorithm>

#include "transfer/route.hpp"

namespace hoist {

std::string_view name_of(Strategy strategy) noexcept {
  switch (strategy) {
    case Strategy::none: return "none";
    case Strategy::direct: return "direct";
    case Strategy::peer: return "peer";
    case Strategy::staged: break;
  }
  return "staged";
}

namespace transfer {
namespace {

bool is_device(const Query::End& end) { return end.kind == Query::End::Kind::device; }

std::string_view name_actor(const Query& query, Actor actor) {
  if (actor == Actor::host) return "the host";
  return actor == Actor::source ? query.from.name : query.to.name;
}

std::string_view why_not_as_peers(Peering peering) {
  switch (peering) {
    case Peering::absent: return "the devices have no peer link";
    case Peering::untested: return "the devices have no room to test their peer link";
    case Peering::corrupt: return "the peer link failed its test: a pattern did not survive it";
    case Peering::trusted: break;
  }
  return "the peer link is not the cheapest way";
}

std::string explain_path(const Query& query, const Way& way) {
  const auto& [from, to] = std::pair(query.from, query.to);
  if (way.strategy == Strategy::peer) {
    return fmt::format("{} can read the memory of {}, and a test pattern survived that", to.name,
                       from.name);
  }
  if (query.is_one_device) return fmt::format("both ends are on {}", to.name);
  if (!is_device(from) && !is_device(to)) return "the host can reach both ends";
  if (is_device(from) && is_device(to)) {
    return fmt::format(
        "{}, so chunks pass through host memory{}", why_not_as_peers(query.peering),
        query.shares_pinned_memory ? "" : ", from the pinned memory of one to the other's");
  }
  const auto& [device, other] = is_device(from) ? std::pair(from, to) : std::pair(to, from);
  if (way.strategy == Strategy::direct) {
    return fmt::format("{} can copy with that host memory as it is", device.name);
  }
  if (other.kind == Query::End::Kind::file) return "a file's chunks pass through host memory";
  if (other.kind == Query::End::Kind::pinned) return "converted chunks pass through host memory";
  return fmt::format("{} copies fast only with pinned memory, so chunks pass through some",
                     device.name);
}

std::string explain_conversion(const Query& query, const Ways& ways) {
  const Actor converter = *ways.front().converter;
  const std::string where = fmt::format("{} becomes {} on {}", name_of(query.from.dtype),
                                        name_of(query.to.dtype), name_actor(query, converter));
  const auto other =
      std::ranges::find_if(ways, [&](const Way& way) { return way.converter != converter; });
  if (other != ways.end()) {
    return fmt::format("{}, since converting on {} would take {}", where,
                       name_actor(query, *other->converter), format_duration(other->predicted));
  }
  return is_device(query.from) || is_device(query.to) ? where + ", since no device can do that"
                                                      : where;
}

}  // namespace

std::string explain(const Query& query, const Ways& ways) {
  const std::string path = explain_path(query, ways.front());
  return ways.front().converter ? fmt::format("{}; {}", path, explain_conversion(query, ways))
                                : path;
}

std::string name_leg(const Query& query, Hop hop) {
  switch (hop) {
    case Hop::download: return fmt::format("{} to host", query.from.name);
    case Hop::read: return "read the file";
    case Hop::host_copy: return "copy on the host";
    case Hop::write: return "write the file";
    case Hop::upload: return fmt::format("host to {}", query.to.name);
    case Hop::peer: return fmt::format("{} to {}", query.from.name, query.to.name);
    case Hop::within: return fmt::format("copy on {}", query.to.name);
    default: return fmt::format("convert on {}", name_actor(query, actor_of(hop)));
  }
}

}  // namespace transfer
}  // namespace hoist
