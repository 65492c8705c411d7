// The parts of the page, from the top. Each has its own file.
#pragma once

#include "chart.hpp"
#include "html.hpp"
#include "page.hpp"

namespace hoist::cli {

/// "Waiting for the link".
std::string_view waiting_words(StallCause cause);

Html draw_verdict(const Verdict& verdict);

/// Of the passes after the first, the one of median length. Empty if there is none.
Html draw_typical_pass(const Trace& trace);
/// A lane for each thing that each device does, and for each cause of its stalls.
Html draw_timeline(const Trace& trace, const Window& window);

Html draw_memory(const Trace& trace, const Window& window);
Html draw_residents(const Share& share);

Html style_sheet();

}  // namespace hoist::cli
