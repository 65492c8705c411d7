// Models that are split over numbered files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/checkpoint.hpp"

namespace hoist::checkpoint {

/// A name like "model-00002-of-00003.gguf". It views the text that it was parsed from.
struct ShardName {
  std::string_view before;  ///< "model-"
  std::string_view digits;  ///< "00002"
  std::string_view after;   ///< "-of-00003.gguf"
  std::uint64_t count = 0;

  static std::optional<ShardName> parse(std::string_view name);
  /// The name of the shard with this number, counting from 1.
  [[nodiscard]] std::string sibling(std::uint64_t number) const;
};

/// What a GGUF file says of its place in a split model.
struct Split {
  std::uint64_t index = 0;  ///< from 0
  std::uint64_t count = 0;
  std::optional<std::uint64_t> tensors;  ///< in all parts together

  bool operator==(const Split&) const = default;
};

/// Null for a whole model. Removes the keys, which describe the file and not the model.
std::optional<Split> take_split(const std::filesystem::path& path, Metadata& metadata);

/// The names of all parts, given the path of one. Throws ErrorCode::bad_file if it was renamed.
std::vector<std::string> names_of_parts(const std::filesystem::path& path, const Split& split);

}  // namespace hoist::checkpoint
