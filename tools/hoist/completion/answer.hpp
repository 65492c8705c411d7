// `hoist __complete WORD...`, which the scripts beside this file call.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "../command.hpp"

namespace hoist::cli {

inline constexpr std::string_view completion_request = "__complete";

/// What the last of the words may become. The first line is "files", which the shell lists itself,
/// or "words". Each further line is a word, perhaps with a tab and what it means. One that ends in
/// "=" or "." is to be continued. No word has a character that a shell would have to quote.
std::string complete(std::span<const Command> commands, std::span<const std::string> words);

}  // namespace hoist::cli
