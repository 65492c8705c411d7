#include "checkpoint/shard_index.hpp"

#include <unordered_set>

#include "checkpoint/json.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

using Kind = JsonValue::Kind;

std::string read_text(const File& file) {
  if (file.size() > max_header_bytes) {
    refuse(file.path(), "has {} bytes, over the limit of {} for a shard index", file.size(),
           max_header_bytes);
  }
  std::string bytes(file.size(), '\0');
  file.read(0, std::as_writable_bytes(std::span(bytes)));
  return decode_text(bytes);
}

/// Judged by its text alone: in a hub cache every shard is a link that leads out of the folder.
std::string shard_path(const File& index, std::string_view tensor, const JsonValue& value) {
  if (value.kind != Kind::string || value.text.empty() ||
      value.text.find('\0') != value.text.npos) {
    refuse(index.path(), "weight_map gives {} for tensor {}, not the name of a file",
           describe(value), quote(tensor));
  }
  const auto path = std::filesystem::path(value.text).lexically_normal();
  if (path.has_root_path() || *path.begin() == "..") {
    refuse(index.path(), "shard {} lies outside the model's folder", quote(value.text));
  }
  return path.string();
}

}  // namespace

ShardIndex read_shard_index(const File& file) {
  ShardIndex index;
  std::unordered_set<std::string> names;
  bool has_map = false;
  const std::string text = read_text(file);
  walk_json(file.path(), "the shard index", text, [&](JsonKeys keys, const JsonValue& value) {
    if (keys.empty() || keys[0] != "weight_map") return;
    if (keys.size() == 1) {
      if (value.kind != Kind::object) {
        refuse(file.path(), "weight_map is {}, not a JSON object", describe(value));
      }
      has_map = true;
      return;
    }
    const std::string& name = keys[1];
    if (names.size() == max_tensors) {
      refuse(file.path(), "has more than the limit of {} tensors", max_tensors);
    }
    if (!names.insert(name).second) refuse(file.path(), "tensor {} is listed twice", quote(name));
    index[shard_path(file, name, value)].push_back(name);
    if (index.size() > max_shards) {
      refuse(file.path(), "has more than the limit of {} shards", max_shards);
    }
  });
  if (!has_map) {
    refuse(file.path(),
           "is JSON without a \"weight_map\", so not a shard index; name the model's folder or its "
           "safetensors file");
  }
  return index;
}

}  // namespace hoist::checkpoint
