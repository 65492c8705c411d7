// The suite calls a plugin without the library in between, so it is a program of its own.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "commands.hpp"
#include "console.hpp"
#include "hoist/error.hpp"

namespace hoist::cli {
namespace {

/// "mine", for libhoist-mine.so.
std::string backend_of(const std::filesystem::path& plugin) {
  constexpr std::string_view prefix = "libhoist-";
  const std::string stem = plugin.stem();
  return stem.starts_with(prefix) ? stem.substr(prefix.size()) : stem;
}

std::vector<std::string> suite_command(const Arguments& arguments) {
  std::vector<std::string> words{"hoist"};
  const std::string table = fmt::format("backends.{}.", backend_of(arguments.plugin));
  for (const std::string& setting : arguments.settings) {
    if (setting.starts_with(table)) {
      words.push_back("--option=" + setting.substr(table.size()));
    } else {
      write_warning(fmt::format("--set {}: the suite reads only {}KEY", setting, table));
    }
  }
  if (arguments.config) {
    write_warning("--config: the suite reads no file; give the plugin's options with --option");
  }
  words.insert(words.end(), arguments.suite_flags.begin(), arguments.suite_flags.end());
  if (arguments.json) words.emplace_back("--json");
  words.insert(words.end(), {"--", arguments.plugin});
  return words;
}

}  // namespace

std::string conform(const Arguments& arguments, const Config& /*config*/) {
  const auto suite =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("hoist-conform");
  std::vector<std::string> words = suite_command(arguments);
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execv(suite.c_str(), pointers.data());
  throw Error(ErrorCode::io, fmt::format("cannot run {}, which is installed with this command: {}",
                                         suite.string(), std::strerror(errno)));
}

}  // namespace hoist::cli
