#include "actors/text/grammar/characters/components.hpp"

#include <algorithm>

namespace reprise::grammar {

/// Tarjan's algorithm, with its own stack, since a path may be as long as a request.
std::vector<uint32_t> components_of(const std::vector<std::vector<uint32_t>>& successors) {
  constexpr uint32_t none = UINT32_MAX;
  struct Visit {
    uint32_t vertex = 0;
    /// The vertex's place in `open`.
    uint32_t place = 0;
    size_t edges_followed = 0;
  };
  std::vector<uint32_t> components(successors.size(), none);
  // The visited vertices with no component yet, and the first place among them that each is known to reach.
  std::vector<uint32_t> open;
  std::vector<uint32_t> lowest(successors.size(), none);
  std::vector<Visit> path;
  const auto enter = [&](uint32_t vertex) {
    lowest[vertex] = static_cast<uint32_t>(open.size());
    path.push_back({vertex, lowest[vertex]});
    open.push_back(vertex);
  };
  uint32_t count = 0;
  for (uint32_t root = 0; root < successors.size(); ++root) {
    if (lowest[root] == none) enter(root);
    while (!path.empty()) {
      const auto [vertex, place, edges_followed] = path.back();
      if (edges_followed == successors[vertex].size()) {
        path.pop_back();
        if (lowest[vertex] < place) continue;
        for (; open.size() > place; open.pop_back()) components[open.back()] = count;
        ++count;
      } else if (const uint32_t next = successors[vertex][edges_followed]; lowest[next] == none) {
        enter(next);
      } else {
        if (components[next] == none) lowest[vertex] = std::min(lowest[vertex], lowest[next]);
        ++path.back().edges_followed;
      }
    }
  }
  return components;
}

}  // namespace reprise::grammar
