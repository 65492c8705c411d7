#pragma once

#include <string_view>
#include <vector>

namespace gpt2 {

inline constexpr std::string_view end_of_text_marker = "<|endoftext|>";

/// Cuts a prompt where no token may cross: into words, numbers, punctuation, runs of spaces and
/// end-of-text markers. Refuses text that is not UTF-8.
std::vector<std::string_view> split_into_words(std::string_view text);

}  // namespace gpt2
