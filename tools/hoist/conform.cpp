// The suite calls a plugin without the library in between, so it is a program of its own.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>

#include "commands.hpp"
#include "context.hpp"
#include "flags.hpp"
#include "hoist/error.hpp"

namespace hoist::cli {
namespace {

struct ConformRequest {
  std::string plugin;
  std::vector<std::string> options;      ///< "KEY=VALUE", which replace the config's
  std::vector<std::string> suite_flags;  ///< as hoist-conform takes them
};

/// "mine", for libhoist-mine.so.
std::string backend_of(const std::filesystem::path& plugin) {
  constexpr std::string_view prefix = "libhoist-";
  const std::string stem = plugin.stem();
  return stem.starts_with(prefix) ? stem.substr(prefix.size()) : stem;
}

std::vector<std::string> suite_command(const ConformRequest& asked, const Context& context) {
  std::vector<std::string> words{"hoist"};
  auto options = context.config.backend_options(backend_of(asked.plugin));
  for (const std::string& given : asked.options) options.erase(given.substr(0, given.find('=')));
  for (const auto& [key, value] : options)
    words.push_back(fmt::format("--option={}={}", key, value));
  for (const std::string& given : asked.options) words.push_back("--option=" + given);
  words.insert(words.end(), asked.suite_flags.begin(), asked.suite_flags.end());
  if (context.json) words.emplace_back("--json");
  words.insert(words.end(), {"--", asked.plugin});
  return words;
}

/// The suite prints as it goes, and sets the exit status.
[[noreturn]] void become_suite(const ConformRequest& asked, const Context& context) {
  const auto suite =
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("hoist-conform");
  std::vector<std::string> words = suite_command(asked, context);
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execv(suite.c_str(), pointers.data());
  throw Error(ErrorCode::io, fmt::format("cannot run {}, which is installed with this command: {}",
                                         suite.string(), std::strerror(errno)));
}

}  // namespace

Command conform_command() {
  const auto asked = std::make_shared<ConformRequest>();
  const auto handed_on = [&](const char* name, const char* value, const char* help) {
    const auto take = [asked, name](const std::string& text) {
      asked->suite_flags.push_back(fmt::format("{}={}", name, text));
    };
    return Flag{.name = name, .value = value, .help = help, .take = take};
  };
  return {
      .name = "conform",
      .summary = "Check a plugin against the rules of plugin.h",
      .details =
          "The suite calls the plugin directly, so of the config only [backends.NAME] counts. The "
          "exit status is 1 if a case fails or the plugin has no device.",
      .examples = {{"Check every device of a plugin", "hoist conform build/libhoist-mine.so"},
                   {"Only its copies, on its second device",
                    "hoist conform build/libhoist-mine.so --case copy --device 1"}},
      .flags = {{.name = "PLUGIN_FILE",
                 .help = "Such as build/libhoist-mine.so",
                 .take = store_name(asked->plugin),
                 .required = true,
                 .offer = Offer::files},
                {.name = "--option",
                 .value = "KEY=VALUE",
                 .help = "An option for the plugin, as in [backends.NAME]",
                 .take = append_to(asked->options),
                 .repeatable = true},
                handed_on("--device", "INDEX", "Check only this device (default: all)"),
                handed_on("--case", "START", "Run only the cases whose names begin so"),
                handed_on("--timeout", "SECONDS", "For each case (default: 60)")},
      .run = [asked](const Context& context) -> Output { become_suite(*asked, context); }};
}

}  // namespace hoist::cli
