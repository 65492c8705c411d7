// The files that transformers saves beside a model's weights. Readers refuse what is missing or
// malformed, naming the file.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace gpt2 {

using Token = std::uint32_t;

struct Architecture {
  std::size_t vocabulary = 0;
  std::size_t context = 0;  ///< the longest sequence
  std::size_t layers = 0;
  std::size_t heads = 0;
  std::size_t width = 0;
  std::size_t inner_width = 0;  ///< of the feed-forward part of a layer
  float epsilon = 0;            ///< of layer normalisation
  bool tied = true;             ///< the token embedding also scores the next token
  std::optional<Token> end_of_text;
};

struct Vocabulary {
  struct Merge {
    Token left;
    Token right;
    Token merged;
  };
  /// By spelling, in which one printable character stands for each byte.
  std::unordered_map<std::string, Token> tokens;
  std::vector<Merge> merges;  ///< earlier ones apply first
};

/// From config.json.
Architecture read_architecture(const std::filesystem::path& folder);
/// From vocab.json and merges.txt, for a model that has embeddings for `size` tokens.
Vocabulary read_vocabulary(const std::filesystem::path& folder, std::size_t size);

}  // namespace gpt2
