#include <oneapi/tbb/flow_graph.h>

#include <deque>

#include "scheduler/graphs.hpp"

namespace hoist::bench {

namespace flow = tbb::flow;

Seconds run_flow_graph(Pattern pattern, std::size_t count) {
  flow::graph graph;
  std::deque<flow::continue_node<flow::continue_msg>> nodes;
  const auto empty = [](flow::continue_msg) {};
  return time_of([&] {
    for (std::size_t i = 0; i < count; ++i) {
      if (pattern == Pattern::independent) {
        nodes.emplace_back(graph, empty, flow::node_priority_t{priority_of(i)}).try_put({});
        continue;
      }
      auto& node = nodes.emplace_back(graph, empty);
      for_each_leader(pattern, i,
                      [&](std::size_t leader) { flow::make_edge(nodes[leader], node); });
    }
    // A node misses what was sent before its edge was made, so the graph cannot start sooner.
    if (pattern != Pattern::independent) nodes.front().try_put({});
    graph.wait_for_all();
  });
}

Seconds run_flow_messages(std::size_t count) {
  flow::graph graph;
  std::deque<flow::function_node<std::size_t>> levels;
  return time_of([&] {
    for (flow::node_priority_t priority = 0; priority < 256; ++priority) {
      levels.emplace_back(graph, flow::unlimited, [](std::size_t) {}, priority);
    }
    for (std::size_t i = 0; i < count; ++i) levels[priority_of(i)].try_put(i);
    graph.wait_for_all();
  });
}

}  // namespace hoist::bench
