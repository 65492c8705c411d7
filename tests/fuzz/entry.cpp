// hoist-fuzz --reader=NAME --prepare=FOLDER    writes FOLDER/dictionary and FOLDER/corpus
// hoist-fuzz --reader=NAME [LIBFUZZER'S ARGUMENTS]
//
// libFuzzer ignores what begins with two hyphens.
#include <fmt/core.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <span>

#include "fuzz/target.hpp"
#include "hoist/text.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::fuzz {
namespace {

std::unique_ptr<Target> chosen;

std::string_view flag_value(std::span<char*> arguments, std::string_view flag) {
  for (const std::string_view argument : arguments) {
    if (argument.starts_with(flag)) return argument.substr(flag.size());
  }
  return {};
}

void choose(std::string_view name) {
  const std::map<std::string_view, std::unique_ptr<Target> (*)()> targets{
      {"safetensors", safetensors_target},
      {"gguf", gguf_target},
      {"index", index_target},
      {"size", size_target},
      {"config", config_target}};
  if (!targets.contains(name)) {
    fmt::print(stderr, "hoist-fuzz: --reader= takes safetensors, gguf, index, size or config\n");
    std::exit(2);
  }
  chosen = targets.at(name)();
}

void prepare(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder / "corpus");
  int number = 0;
  for (const std::string& seed : chosen->seeds()) {
    testing_support::write_file(folder / "corpus" / fmt::format("seed-{}", ++number), seed);
  }
  std::string dictionary;
  for (const std::string& word : chosen->words()) {
    dictionary += '"';
    for (const unsigned char byte : word) dictionary += fmt::format("\\x{:02x}", byte);
    dictionary += "\"\n";
  }
  testing_support::write_file(folder / "dictionary", dictionary);
}

}  // namespace

void require(bool holds, std::string_view detail, std::source_location place) {
  if (holds) return;
  fmt::print(stderr, "{}:{}: does not hold: {}\n", place.file_name(), place.line(),
             printable(detail));
  std::abort();
}

void require_fit_to_show(std::string_view message) {
  constexpr std::size_t longest = 16'384;
  require(!message.empty() && message.size() <= longest && printable(message) == message, message);
}

// NOLINTBEGIN(readability-identifier-naming): the names are libFuzzer's
extern "C" int LLVMFuzzerInitialize(const int* count, char*** values) {
  const std::span arguments(*values, *count);
  choose(flag_value(arguments, "--reader="));
  if (const auto folder = flag_value(arguments, "--prepare="); !folder.empty()) {
    prepare(folder);
    std::exit(0);
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  chosen->run({reinterpret_cast<const char*>(bytes), size});
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace hoist::fuzz
