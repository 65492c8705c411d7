#pragma once

#include "hoist/route.hpp"
#include "transfer/links.hpp"
#include "transfer/route.hpp"

namespace hoist::transfer {

/// A query about real devices and files, with the links that answer it.
struct Survey {
  /// By what is known of the links now.
  [[nodiscard]] Ways estimate() const;
  /// Measures those that have not been.
  [[nodiscard]] Ways measure() const;
  [[nodiscard]] Route report() const;
  [[nodiscard]] Gauge& gauge(Hop hop) const { return links.gauge(hop, from, to); }

  Links& links;
  Terminus from;
  Terminus to;
  Query query;
};

}  // namespace hoist::transfer
