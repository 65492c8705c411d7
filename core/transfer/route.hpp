// The choice of a route, as pure functions.
#pragma once

#include <boost/container/static_vector.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "hoist/route.hpp"
#include "transfer/link.hpp"

namespace hoist::transfer {

/// Who does a leg: the source's device, a host thread, or the target's device.
enum class Actor : std::uint8_t { source, host, target };

/// The links that a route can have, in the order in which it has them.
enum class Hop : std::uint8_t {
  convert_at_source,
  download,
  read,
  host_copy,
  host_cast,
  write,
  upload,
  peer,
  within,
  convert_at_target,
};

constexpr Actor actor_of(Hop hop) noexcept {
  return hop < Hop::read ? Actor::source : hop < Hop::upload ? Actor::host : Actor::target;
}

/// Whether one device may read another's memory.
enum class Peering : std::uint8_t {
  absent,
  untested,  ///< there was no room for the test
  corrupt,
  trusted,
};

/// All that the choice depends on, apart from the links.
struct Query {
  struct End {
    /// A device whose memory the host can address is `pageable`. `pinned` is any host memory that
    /// the device at the other end copies without help.
    enum class Kind : std::uint8_t { file, pageable, pinned, device };
    Kind kind = Kind::pageable;
    DType dtype = DType::u8;  ///< with whole bytes to an element
    bool can_convert = false;
    std::string_view name{};  ///< of a device
  };

  End from;
  End to;
  std::uint64_t elements = 0;
  std::uint64_t rows = 1;  ///< runs that are contiguous at both ends
  bool is_one_device = false;
  bool shares_pinned_memory = true;
  Peering peering = Peering::absent;

  std::uint64_t slot_bytes = 2 * mib;
  Seconds slice = std::chrono::milliseconds(2);
  unsigned threads = 1;
};

/// One way to do a copy.
struct Way {
  struct Leg {
    Hop hop;
    std::uint64_t element_bytes;
    Link link{};
  };

  Strategy strategy = Strategy::direct;
  std::optional<Actor> converter;
  boost::container::static_vector<Leg, 4> legs;
  std::uint64_t chunk = 0;  ///< in elements
  Seconds predicted{};
};

using Ways = boost::container::static_vector<Way, 4>;

/// Every sensible way, cheapest first. Asks only for the links that these have.
Ways rank_ways(const Query& query, const std::function<Link(Hop)>& link_of);

/// Why the first of them is taken, for a user.
std::string explain(const Query& query, const Ways& ways);
std::string name_leg(const Query& query, Hop hop);

}  // namespace hoist::transfer
