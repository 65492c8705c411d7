#include "checkpoint/open.hpp"

#include <deque>
#include <set>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "checkpoint/comfy_marker.hpp"
#include "checkpoint/folder.hpp"
#include "checkpoint/format.hpp"
#include "checkpoint/gguf.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/safetensors.hpp"
#include "checkpoint/shard_index.hpp"
#include "checkpoint/split.hpp"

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
Shard read_shard(File file, Warnings& warnings) {
  Contents contents;
  switch (identify(file)) {
    case Format::safetensors: contents = read_safetensors(file); break;
    case Format::gguf: contents = read_gguf(file); break;
    case Format::shard_index: refuse(file.path(), "is JSON, where a shard should be");
  }
  warnings.insert(warnings.end(), contents.warnings.begin(), contents.warnings.end());
  return {std::move(file), std::move(contents.entries), std::move(contents.metadata)};
}

/// `names` are relative to the folder of `referrer`. All that are missing are named at once.
std::vector<Shard> read_shards(const std::filesystem::path& referrer,
                               const std::vector<std::string>& names, Warnings& warnings) {
  std::vector<File> files;
  std::vector<std::string> missing;
  for (const std::string& name : names) {
    try {
      files.emplace_back(referrer.parent_path() / name);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      missing.push_back(name);
    }
  }
  if (!missing.empty()) {
    fail_to_find(referrer, "missing {} of {}: {}; download the rest of the model", missing.size(),
                 counted(names.size(), "shard"), quote_all(missing));
  }
  std::vector<Shard> shards;
  std::size_t tensors = 0;
  for (File& file : files) {
    tensors += shards.emplace_back(read_shard(std::move(file), warnings)).entries.size();
    if (tensors > max_tensors) {
      refuse(referrer, "its shards have more than the limit of {} tensors", max_tensors);
    }
  }
  return shards;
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
  std::vector<std::string> names;
  NameSet indexed;
  for (const auto& [name, tensors] : index) {
    names.push_back(name);
    indexed.insert(tensors.begin(), tensors.end());
  }
  std::vector<Shard> shards = read_shards(index_file.path(), names, warnings);
  for (std::size_t i = 0; i < shards.size(); ++i) {
    keep_owned(shards[i], index.at(names[i]), indexed, warnings);
  }
  return shards;
}

/// All parts of the split GGUF model that `path` is one of.
std::vector<Shard> read_parts(const std::filesystem::path& path, const Split& split,
                              Warnings& warnings) {
  std::vector<Shard> shards = read_shards(path, names_of_parts(path, split), warnings);
  NameSet names;
  Split expected = split;
  expected.index = 0;
  for (Shard& shard : shards) {
    if (take_split(shard.file.path(), shard.metadata) != expected) {
      refuse(shard.file.path(), "is not part {} of the model that {} belongs to",
             expected.index + 1, quote(path.filename().native()));
    }
    ++expected.index;
    for (const Entry& entry : shard.entries) {
      if (!names.insert(entry.tensor.name).second) {
        refuse(shard.file.path(), "tensor {} is in an earlier part too", quote(entry.tensor.name));
      }
    }
  }
  if (split.tensors && *split.tensors != names.size()) {
    refuse(path, "its parts should hold {}, but hold {}", counted(*split.tensors, "tensor"),
           names.size());
  }
  return shards;
}

/// The first shard to have a key gives its value, but each may list its own quantized layers.
Metadata join_metadata(const std::filesystem::path& path, std::vector<Shard>& shards) {
  Metadata joined;
  std::set<std::string> tables;
  for (Shard& shard : shards) {
    const auto table = shard.metadata.find(marker_table_key);
    if (table != shard.metadata.end()) tables.insert(table->second);
    joined.merge(shard.metadata);
  }
  if (tables.size() > 1) {
    MarkerTable all;
    for (const std::string& table : tables) all.merge(parse_marker_table(path, table));
    joined[std::string(marker_table_key)] = spell_marker_table(all);
  }
  return joined;
}

void add_shards(std::vector<Shard> shards, Inventory& inventory) {
  inventory.metadata = join_metadata(inventory.path, shards);
  const auto files = std::make_shared<std::deque<StoredFile>>();  // locations point into it
  inventory.owner = files;
  for (Shard& shard : shards) {
    const StoredFile& kept = files->emplace_back(std::move(shard.file));
    inventory.files.push_back(kept.file().path());
    for (Entry& entry : shard.entries) {
      inventory.items.push_back({std::move(entry.tensor), {&kept, entry.offset}});
    }
  }
}

/// Only its name tells a safetensors shard from a whole model.
void warn_of_lone_shard(const std::filesystem::path& path, Warnings& warnings) {
  const std::string name = path.filename();
  const auto shard = ShardName::parse(name);
  if (!shard || shard->count < 2) return;
  warnings.push_back(about(path, fmt::format("is named as one of {} shards, and is read alone; for "
                                             "the whole model, name its folder or its index",
                                             shard->count)));
}

}  // namespace

Inventory open_files(const std::filesystem::path& path) {
  Inventory inventory;
  Warnings& warnings = inventory.warnings;
  inventory.path = is_folder(path) ? find_model(path, warnings) : path;
  File file(inventory.path);
  const Format format = identify(file);
  std::vector<Shard> shards;
  if (format == Format::shard_index) {
    inventory.files.push_back(file.path());
    shards = read_indexed_shards(file, warnings);
  } else {
    const std::size_t earlier_warnings = warnings.size();
    Shard& shard = shards.emplace_back(read_shard(std::move(file), warnings));
    const auto split =
        format == Format::gguf ? take_split(inventory.path, shard.metadata) : std::nullopt;
    if (split) {
      warnings.resize(earlier_warnings);  // this file is read again, in its turn
      shards = read_parts(inventory.path, *split, warnings);
    }
    if (format == Format::safetensors) warn_of_lone_shard(inventory.path, warnings);
  }
  add_shards(std::move(shards), inventory);
  if (format == Format::gguf) {
    for (auto& item : inventory.items)
      restore_shape(inventory.path, inventory.metadata, item.tensor);
  }
  return inventory;
}

}  // namespace hoist::checkpoint
