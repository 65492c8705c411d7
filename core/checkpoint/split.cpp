#include "checkpoint/split.hpp"

#include <charconv>

#include "checkpoint/gguf.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {

std::optional<ShardName> ShardName::parse(std::string_view name) {
  constexpr std::string_view separator = "-of-";
  const std::size_t mark = name.rfind(separator);
  if (mark == name.npos) return std::nullopt;
  const std::size_t first = name.substr(0, mark).find_last_not_of("0123456789") + 1;
  ShardName shard{name.substr(0, first), name.substr(first, mark - first), name.substr(mark)};
  const std::string_view total = shard.after.substr(separator.size());
  const auto parsed = std::from_chars(total.data(), total.data() + total.size(), shard.count);
  if (shard.digits.empty() || parsed.ec != std::errc{}) return std::nullopt;
  return shard;
}

std::string ShardName::sibling(std::uint64_t number) const {
  return fmt::format("{}{:0{}}{}", before, number, digits.size(), after);
}

std::optional<Split> take_split(const std::filesystem::path& path, Metadata& metadata) {
  const auto take = [&](const std::string& key) {
    const auto number = number_in(path, metadata, key);
    metadata.erase(key);
    return number;
  };
  const Split split{take("split.no").value_or(0), take("split.count").value_or(0),
                    take("split.tensors.count")};
  // llama.cpp leaves a count of 0 in a file that it has merged.
  if (split.count <= 1) return std::nullopt;
  if (split.count > max_shards) {
    refuse(path, "claims {} parts, over the limit of {}", split.count, max_shards);
  }
  if (split.index >= split.count) {
    refuse(path, "has a split.no of {} in only {} parts", split.index, split.count);
  }
  return split;
}

std::vector<std::string> names_of_parts(const std::filesystem::path& path, const Split& split) {
  const std::string name = path.filename();
  const auto shard = ShardName::parse(name);
  if (!shard || shard->count != split.count || shard->sibling(split.index + 1) != name) {
    refuse(path,
           "is part {0} of {1} of a split model, and the others cannot be found unless its name "
           "ends in -{0:05}-of-{1:05}.gguf; give it its name back",
           split.index + 1, split.count);
  }
  std::vector<std::string> names;
  for (std::uint64_t number = 1; number <= split.count; ++number) {
    names.push_back(shard->sibling(number));
  }
  return names;
}

}  // namespace hoist::checkpoint
