// A shard index is JSON whose "weight_map" says which file beside it owns each tensor.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "base/file.hpp"

namespace hoist::checkpoint {

/// From each shard's path, relative to the index's folder and within it, to its tensors' names.
using ShardIndex = std::map<std::string, std::vector<std::string>, std::less<>>;

/// Opens no shard. Throws ErrorCode::bad_file.
ShardIndex read_shard_index(const File& file);

}  // namespace hoist::checkpoint
