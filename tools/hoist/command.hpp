// What a command declares about itself. Parsing, help and shell completion all come from it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace hoist::cli {

struct Context;

/// Receives each value of a flag, in order. A hoist::Error that it throws gains the flag's name.
using Take = std::function<void(const std::string& text)>;

/// What a shell offers for a value, besides the flag's `choices`.
enum class Offer : std::uint8_t { nothing, files, devices, settings };

/// An option ("--passes" with a `value`), a switch ("--verify" without) or an argument ("MODEL").
struct Flag {
  std::string name;
  std::string value{};  ///< as the help calls it: "N"
  std::string help;
  Take take;
  bool required = false;
  bool repeatable = false;  ///< for the help and the shell; `take` decides what a repeat means
  Offer offer = Offer::nothing;
  std::vector<std::string> choices{};  ///< suggestions; `take` decides what is valid

  [[nodiscard]] bool is_argument() const { return !name.starts_with('-'); }
  [[nodiscard]] bool is_switch() const { return !is_argument() && value.empty(); }
};

struct Example {
  std::string purpose;
  std::string line;
};

/// All that belongs on standard output, so that a command that throws prints none of it.
struct Output {
  Output(std::string printed, int exit_status = 0)
      : text(std::move(printed)), status(exit_status) {}

  std::string text;
  int status;
};

inline constexpr int status_failed = 1;
inline constexpr int status_bad_input = 2;

struct Command {
  std::string name;       ///< "run", or two words such as "config check"
  std::string summary;    ///< one line
  std::string details{};  ///< a paragraph of its own help
  std::vector<Example> examples;
  std::vector<Flag> flags{};  ///< --config, --set and --json are added to them
  /// If false, it runs even though the config is broken, and Context::config holds the defaults.
  bool needs_config = true;
  std::function<Output(const Context& context)> run;
};

}  // namespace hoist::cli
