#include "checkpoint/folder.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "base/file.hpp"
#include "checkpoint/message.hpp"
#include "hoist/text.hpp"

namespace hoist::checkpoint {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view usual_file = "model.safetensors";
constexpr std::string_view usual_index = "model.safetensors.index.json";

/// Leaves out hidden names, such as the "._model.safetensors" that macOS adds to a copy.
Names ending_in(Names names, std::initializer_list<std::string_view> endings) {
  std::erase_if(names, [&](std::string_view name) {
    return name.starts_with('.') ||
           std::ranges::none_of(endings, [&](auto ending) { return name.ends_with(ending); });
  });
  std::ranges::sort(names, natural_less);
  return names;
}

/// Like "model-00002-of-00003.safetensors", where the total is more than one.
bool is_one_of_several(std::string_view name) {
  const std::size_t mark = name.rfind("-of-");
  if (mark == name.npos) return false;
  const std::string_view total = name.substr(mark + 4, name.rfind('.') - mark - 4);
  const std::size_t first_digit = total.find_first_not_of('0');
  return total.find_first_not_of("0123456789") == total.npos && first_digit != total.npos &&
         total.substr(first_digit) != "1";
}

[[noreturn]] void fail_to_find(const std::filesystem::path& folder, std::string_view text) {
  throw Error(ErrorCode::not_found, about(folder, text));
}

}  // namespace

std::filesystem::path find_model(const std::filesystem::path& folder,
                                 std::vector<std::string>& warnings) {
  const Names names = list_folder(folder);
  const auto holds = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  // transformers makes the same choice, so both see the same weights.
  if (holds(usual_file)) {
    if (holds(usual_index)) {
      warnings.push_back(about(folder, fmt::format("using {}, not {}", usual_file, usual_index)));
    }
    return folder / usual_file;
  }
  if (holds(usual_index)) return folder / usual_index;

  Names candidates = ending_in(names, {".safetensors.index.json"});
  if (candidates.empty()) candidates = ending_in(names, {".safetensors"});
  if (candidates.empty()) {
    const Names others = ending_in(names, {".gguf", ".bin", ".pt", ".pth", ".ckpt"});
    fail_to_find(folder, "holds no *.safetensors file and no *.safetensors.index.json" +
                             (others.empty() ? "" : ", only " + quote_all(others)));
  }
  if (std::ranges::all_of(candidates, is_one_of_several)) {
    fail_to_find(folder, fmt::format("holds shards ({}) but not their index; download {} too",
                                     quote_all(candidates), usual_index));
  }
  if (candidates.size() > 1) {
    refuse(folder, "holds several checkpoints ({}); name the one to open", quote_all(candidates));
  }
  return folder / candidates.front();
}

}  // namespace hoist::checkpoint
