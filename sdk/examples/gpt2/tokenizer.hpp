#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "folder.hpp"

namespace gpt2 {

/// Byte-level byte-pair encoding: a word starts as one token for each byte, and neighbours merge.
class Tokenizer {
 public:
  explicit Tokenizer(const Vocabulary& vocabulary);

  [[nodiscard]] std::vector<Token> encode(std::string_view text) const;
  /// The tokens' bytes, which may begin or end inside a character.
  [[nodiscard]] std::string decode(std::span<const Token> tokens) const;

 private:
  struct Merge {
    std::size_t rank;
    Token merged;
  };

  void append_word(std::string_view word, std::vector<Token>& tokens) const;

  std::array<Token, 256> byte_tokens_{};
  Token end_of_text_ = 0;
  std::unordered_map<std::uint64_t, Merge> merges_;  // by pair of tokens
  std::unordered_map<Token, std::string> bytes_;
};

}  // namespace gpt2
