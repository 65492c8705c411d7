#include "checkpoint/open.hpp"

#include <string_view>
#include <unordered_set>
#include <utility>

#include "checkpoint/folder.hpp"
#include "checkpoint/format.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/safetensors.hpp"
#include "checkpoint/shard_index.hpp"

namespace hoist::checkpoint {
namespace {

using Warnings = std::vector<std::string>;
using NameSet = std::unordered_set<std::string_view>;

/// An open file and the tensors in it that belong to the model.
struct Shard {
  File file;
  std::vector<Entry> entries;
  Metadata metadata;
};

/// Hands a file of tensors to the reader of its format.
Shard read_shard(File file, Format format, Warnings& warnings) {
  Contents contents;
  switch (format) {
    case Format::safetensors: contents = read_safetensors(file); break;
    case Format::shard_index: refuse(file.path(), "is JSON, where a shard should be");
  }
  warnings.insert(warnings.end(), contents.warnings.begin(), contents.warnings.end());
  return {std::move(file), std::move(contents.entries), std::move(contents.metadata)};
}

/// In the index's order. All that are missing are named at once.
std::vector<File> open_shard_files(const File& index_file, const ShardIndex& index) {
  std::vector<File> files;
  std::vector<std::string> missing;
  for (const auto& [name, tensors] : index) {
    try {
      files.emplace_back(index_file.path().parent_path() / name);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      missing.push_back(name);
    }
  }
  if (missing.empty()) return files;
  throw Error(
      ErrorCode::not_found,
      about(index_file.path(),
            fmt::format("missing {} of {}: {}; download the rest of the model", missing.size(),
                        counted(index.size(), "shard"), quote_all(missing))));
}

/// Leaves in a shard just the tensors that the index gives to it. A copy of another shard's tensor
/// is dropped quietly; one that the index does not know earns a warning.
void keep_owned(Shard& shard, const std::vector<std::string>& owned, const NameSet& indexed,
                Warnings& warnings) {
  NameSet awaited(owned.begin(), owned.end());
  std::vector<std::string> strays;
  std::erase_if(shard.entries, [&](const Entry& entry) {
    if (!indexed.contains(entry.tensor.name)) strays.push_back(entry.tensor.name);
    return awaited.erase(entry.tensor.name) == 0;
  });
  for (const std::string& name : owned) {
    if (awaited.contains(name)) {
      refuse(shard.file.path(), "lacks tensor {}, which the shard index places in it", quote(name));
    }
  }
  if (!strays.empty()) {
    warnings.push_back(about(shard.file.path(),
                             "ignoring what the shard index does not list: " + quote_all(strays)));
  }
}

std::vector<Shard> read_indexed_shards(const File& index_file, Warnings& warnings) {
  const ShardIndex index = read_shard_index(index_file);
  NameSet indexed;
  for (const auto& [name, tensors] : index) indexed.insert(tensors.begin(), tensors.end());

  std::vector<File> files = open_shard_files(index_file, index);
  std::vector<Shard> shards;
  for (const auto& [name, tensors] : index) {
    File& file = files[shards.size()];
    const Format format = identify(file);
    shards.push_back(read_shard(std::move(file), format, warnings));
    keep_owned(shards.back(), tensors, indexed, warnings);
  }
  return shards;
}

}  // namespace

Inventory open_files(const std::filesystem::path& path) {
  Warnings warnings;
  const std::filesystem::path chosen = is_folder(path) ? find_model(path, warnings) : path;
  File file(chosen);
  std::vector<Shard> shards;
  if (const Format format = identify(file); format == Format::shard_index) {
    shards = read_indexed_shards(file, warnings);
  } else {
    shards.push_back(read_shard(std::move(file), format, warnings));
  }
  const auto files = std::make_shared<std::vector<File>>();
  files->reserve(shards.size());  // locations point into it
  Inventory inventory{.path = chosen, .owner = files, .warnings = std::move(warnings)};
  for (Shard& shard : shards) {
    const File& kept = files->emplace_back(std::move(shard.file));
    for (Entry& entry : shard.entries) {
      inventory.items.push_back({std::move(entry.tensor), {&kept, entry.offset}});
    }
    inventory.metadata.merge(shard.metadata);
  }
  return inventory;
}

}  // namespace hoist::checkpoint
