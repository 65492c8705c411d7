#include <algorithm>
#include <map>
#include <string_view>

#include "base/text.hpp"
#include "hoist/model.hpp"

namespace hoist {
namespace {

bool is_number(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char c) { return c >= '0' && c <= '9'; });
}

std::string_view layer_of(std::string_view name) {
  for (std::size_t begin = 0; begin < name.size();) {
    const std::size_t end = std::min(name.find('.', begin), name.size());
    if (is_number(name.substr(begin, end - begin))) return name.substr(0, end);
    begin = end + 1;
  }
  return name.substr(0, name.rfind('.'));
}

}  // namespace

std::vector<Group> group_by_layer(const Checkpoint& checkpoint) {
  std::vector<Group> groups;
  std::map<std::string_view, std::size_t> positions;
  for (const TensorInfo& tensor : checkpoint.tensors()) {
    const auto [entry, is_new] = positions.try_emplace(layer_of(tensor.name), groups.size());
    if (is_new) groups.push_back({std::string(entry->first), {}});
    groups[entry->second].tensors.push_back(tensor.name);
  }
  std::ranges::sort(groups, natural_less, &Group::name);
  return groups;
}

}  // namespace hoist
