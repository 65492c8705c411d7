#include "sequence.hpp"

#include "refuse.hpp"

namespace gpt2 {

Sequence::Sequence(const Architecture& architecture, std::vector<Token> prompt, std::size_t count)
    : model(architecture),
      tokens(std::move(prompt)),
      prompt_length(tokens.size()),
      full_length(prompt_length + count),
      hidden{model.width},
      caches(model.layers, Matrix{2 * model.width}) {
  if (tokens.empty()) refuse("the prompt is empty; give --prompt some text to continue");
  if (full_length > model.context) {
    refuse(
        "{} tokens of prompt and {} new ones exceed the model's context of {}; shorten the prompt "
        "or lower --tokens",
        prompt_length, count, model.context);
  }
}

std::span<const Token> Sequence::prompt() const { return std::span(tokens).first(prompt_length); }

std::span<const Token> Sequence::generated() const {
  return std::span(tokens).subspan(prompt_length);
}

bool Sequence::is_complete() const {
  return tokens.size() == full_length ||
         (!generated().empty() && tokens.back() == model.end_of_text);
}

std::size_t Sequence::hidden_bytes() const {
  return (tokens.size() - cached) * model.width * sizeof(float);
}

void Sequence::append(Token token) {
  cached = tokens.size();
  tokens.push_back(token);
}

}  // namespace gpt2
