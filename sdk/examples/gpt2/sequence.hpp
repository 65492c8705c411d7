#pragma once

#include <span>
#include <vector>

#include "folder.hpp"
#include "kernels.hpp"

namespace gpt2 {

/// The text being generated, and what kernels hand on to one another.
struct Sequence {
  /// Refuses an empty prompt, and one that leaves no room in the context for `count` more tokens.
  Sequence(const Architecture& architecture, std::vector<Token> prompt, std::size_t count);

  [[nodiscard]] std::span<const Token> prompt() const;
  [[nodiscard]] std::span<const Token> generated() const;
  /// Whether all the tokens asked for are there, or the model has ended the text.
  [[nodiscard]] bool is_complete() const;
  /// Of `hidden` in the next pass, which is the most in the first.
  [[nodiscard]] std::size_t hidden_bytes() const;

  /// Ends a pass.
  void append(Token token);

  Architecture model;
  std::vector<Token> tokens;
  std::size_t prompt_length;
  std::size_t full_length;
  std::size_t cached = 0;      ///< tokens that earlier passes have seen
  Matrix hidden;               ///< a row for each of the others
  std::vector<Matrix> caches;  ///< each layer's keys and values
};

}  // namespace gpt2
