#include "checkpoint/folder.hpp"

#include <algorithm>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <set>
#include <string_view>

#include "base/environment.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "checkpoint/format.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/split.hpp"

namespace hoist::checkpoint {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

/// Leaves out hidden names, such as the "._model.safetensors" that macOS adds to a copy.
Names visible_names(const fs::path& folder) {
  Names names = list_folder(folder);
  std::erase_if(names, [](std::string_view name) { return name.starts_with('.'); });
  std::ranges::sort(names, natural_less);
  return names;
}

bool holds(const Names& names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

Names ending_in(Names names, std::initializer_list<std::string_view> endings) {
  std::erase_if(names, [&](std::string_view name) {
    const std::string lower = lower_case(name);
    return std::ranges::none_of(endings, [&](auto ending) { return lower.ends_with(ending); });
  });
  return names;
}

/// Also the index of a variant: "model.safetensors.index.fp16.json".
Names indexes_among(const Names& names) {
  Names indexes = ending_in(names, {".json"});
  std::erase_if(
      indexes, [](std::string_view name) { return name.find(".safetensors.index.") == name.npos; });
  return indexes;
}

/// One file for each model. A vision projector counts only if it is alone.
Names ggufs_among(const Names& names) {
  Names files = ending_in(names, {".gguf"});
  std::set<std::string> split_models;
  std::erase_if(files, [&](std::string_view name) {
    const auto shard = ShardName::parse(name);
    return shard && !split_models.insert(shard->sibling(1)).second;
  });
  Names models = files;
  std::erase_if(models, [](std::string_view name) { return name.starts_with("mmproj"); });
  return models.empty() ? files : models;
}

bool is_one_of_several(std::string_view name) {
  const auto shard = ShardName::parse(name);
  return shard && shard->count > 1;
}

/// What transformers or diffusers would choose, so that all see the same weights.
std::optional<std::string> usual_choice(const fs::path& folder, const Names& names,
                                        Names& warnings) {
  for (const std::string_view stem : {"model", "diffusion_pytorch_model"}) {
    std::string file = fmt::format("{}.safetensors", stem);
    std::string index = file + ".index.json";
    if (!holds(names, file) && !holds(names, index)) continue;
    if (!holds(names, index)) return file;
    if (!holds(names, file)) return index;
    // The two libraries disagree on which comes first.
    const bool file_first = stem == "model";
    const std::string& chosen = file_first ? file : index;
    warnings.push_back(
        about(folder, fmt::format("using {}, not {}", chosen, file_first ? index : file)));
    return chosen;
  }
  return std::nullopt;
}

[[noreturn]] void fail_for_no_candidate(const fs::path& folder, const Names& names) {
  Names folders = names;
  std::erase_if(folders, [&](const std::string& name) { return !is_folder(folder / name); });
  const Names pickles = ending_in(names, {".bin", ".pt", ".pth", ".ckpt"});
  std::string instead;
  if (!pickles.empty()) {
    instead = fmt::format(", only {}; Hoist never runs a pickle", quote_all(pickles));
  } else if (!folders.empty()) {
    instead = fmt::format("; name one of its folders ({})", quote_all(folders));
  }
  fail_to_find(folder, "holds no safetensors file, shard index or GGUF file{}", instead);
}

std::string only_candidate(const fs::path& folder, const Names& names) {
  Names candidates = indexes_among(names);
  if (candidates.empty()) {
    candidates = ending_in(names, {".safetensors", ".sft"});
    if (!candidates.empty() && std::ranges::all_of(candidates, is_one_of_several)) {
      fail_to_find(
          folder,
          "holds shards ({}) but not their index; download model.safetensors.index.json too",
          quote_all(candidates));
    }
  }
  if (candidates.empty()) candidates = ggufs_among(names);
  if (candidates.empty() && names.size() <= max_shards) {
    std::ranges::copy_if(names, std::back_inserter(candidates),
                         [&](const std::string& name) { return holds_tensors(folder / name); });
  }
  if (candidates.empty()) fail_for_no_candidate(folder, names);
  if (candidates.size() > 1) {
    refuse(folder, "holds several checkpoints ({}); name the one to open", quote_all(candidates));
  }
  return candidates.front();
}

/// A hub cache keeps each revision of a model in snapshots/COMMIT, and refs/main names the current.
fs::path current_snapshot(const fs::path& folder) {
  const Names snapshots = visible_names(folder / "snapshots");
  const fs::path refs = folder / "refs";
  if (is_folder(refs) && holds(list_folder(refs), "main")) {
    constexpr std::uint64_t longest_ref = 1024;
    const std::string ref = decode_text(read_small_file(refs / "main", longest_ref));
    const std::string_view commit = trim(ref);
    if (holds(snapshots, commit)) return folder / "snapshots" / commit;
    fail_to_find(folder, "refs/main names the snapshot {}, which is not there; download it again",
                 quote(commit));
  }
  if (snapshots.empty()) fail_to_find(folder, "has no snapshot; download the model again");
  if (snapshots.size() > 1) {
    refuse(folder, "has several snapshots ({}) and no refs/main; name the one to open",
           quote_all(snapshots));
  }
  return folder / "snapshots" / snapshots.front();
}

bool is_in_hub_cache(const fs::path& folder) {
  return is_folder(folder / "snapshots") &&
         (is_folder(folder / "blobs") || is_folder(folder / "refs"));
}

}  // namespace

fs::path find_model(const fs::path& folder, std::vector<std::string>& warnings) {
  const fs::path home = is_in_hub_cache(folder) ? current_snapshot(folder) : folder;
  const Names names = visible_names(home);
  const auto usual = usual_choice(home, names, warnings);
  return home / (usual ? *usual : only_candidate(home, names));
}

}  // namespace hoist::checkpoint
