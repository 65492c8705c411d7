#include "tokenizer.hpp"

#include <functional>
#include <queue>

#include "refuse.hpp"
#include "words.hpp"

namespace gpt2 {
namespace {

/// The character that stands for each byte in the vocabulary's files, in UTF-8: the byte's own in
/// Latin-1 if that is visible, else the next unused one from U+0100.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  unsigned unused = 0x100;
  for (unsigned byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    const unsigned code = visible ? byte : unused++;
    if (code < 0x80) {
      spellings[byte] = {static_cast<char>(code)};
    } else {
      spellings[byte] = {static_cast<char>(0xC0 | code >> 6),
                         static_cast<char>(0x80 | (code & 0x3F))};
    }
  }
  return spellings;
}

/// The bytes that a token spells. One that was added to the vocabulary as plain text is that text.
std::string bytes_of(const std::string& spelling,
                     const std::unordered_map<std::string_view, char>& alphabet) {
  std::string bytes;
  for (std::string_view rest = spelling; !rest.empty();) {
    const std::size_t length = static_cast<unsigned char>(rest.front()) < 0x80 ? 1 : 2;
    const auto found = alphabet.find(rest.substr(0, length));
    if (found == alphabet.end()) return spelling;
    bytes += found->second;
    rest.remove_prefix(length);
  }
  return bytes;
}

std::uint64_t pair_of(Token left, Token right) { return std::uint64_t{left} << 32 | right; }

}  // namespace

Tokenizer::Tokenizer(const Vocabulary& vocabulary) {
  const auto find = [&](const std::string& spelling) {
    const auto found = vocabulary.tokens.find(spelling);
    if (found == vocabulary.tokens.end()) {
      refuse("vocab.json lacks the token \"{}\", which every GPT-2 vocabulary has", spelling);
    }
    return found->second;
  };

  const auto spellings = byte_spellings();
  std::unordered_map<std::string_view, char> alphabet;
  for (std::size_t byte = 0; byte < spellings.size(); ++byte) {
    byte_tokens_[byte] = find(spellings[byte]);
    alphabet.emplace(spellings[byte], static_cast<char>(byte));
  }
  end_of_text_ = find(std::string(end_of_text_marker));

  for (const auto& [spelling, token] : vocabulary.tokens) {
    bytes_.emplace(token, bytes_of(spelling, alphabet));
  }
  for (std::size_t rank = 0; rank < vocabulary.merges.size(); ++rank) {
    const auto& [left, right, merged] = vocabulary.merges[rank];
    merges_[pair_of(left, right)] = {rank, merged};
  }
}

std::vector<Token> Tokenizer::encode(std::string_view text) const {
  std::vector<Token> tokens;
  for (const std::string_view word : split_into_words(text)) {
    if (word == end_of_text_marker) {
      tokens.push_back(end_of_text_);
    } else {
      append_word(word, tokens);
    }
  }
  return tokens;
}

// A queue of candidates, rather than a scan for each merge, keeps a very long word quick.
void Tokenizer::append_word(std::string_view word, std::vector<Token>& tokens) const {
  // Indexed by the byte at which they start. One that its left neighbour has absorbed has no next.
  struct Piece {
    Token token;
    std::size_t previous;
    std::size_t next;
  };
  const std::size_t none = word.size();
  std::vector<Piece> pieces;
  for (std::size_t at = 0; at < word.size(); ++at) {
    const Token token = byte_tokens_[static_cast<unsigned char>(word[at])];
    pieces.push_back({token, at == 0 ? none : at - 1, at + 1});
  }

  const auto merge_at = [&](std::size_t at) -> const Merge* {
    if (at == none || pieces[at].next == none) return nullptr;
    const auto found = merges_.find(pair_of(pieces[at].token, pieces[pieces[at].next].token));
    return found == merges_.end() ? nullptr : &found->second;
  };
  using Candidate = std::pair<std::size_t, std::size_t>;  // rank, then position
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto consider = [&](std::size_t at) {
    if (const Merge* merge = merge_at(at)) candidates.emplace(merge->rank, at);
  };

  for (std::size_t at = 0; at < word.size(); ++at) consider(at);
  while (!candidates.empty()) {
    const auto [rank, at] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(at);
    if (merge == nullptr || merge->rank != rank) continue;  // an earlier merge took one side
    Piece& piece = pieces[at];
    piece.token = merge->merged;
    piece.next = std::exchange(pieces[piece.next].next, none);
    if (piece.next != none) pieces[piece.next].previous = at;
    consider(piece.previous);
    consider(at);
  }
  for (std::size_t at = 0; at != none; at = pieces[at].next) tokens.push_back(pieces[at].token);
}

std::string Tokenizer::decode(std::span<const Token> tokens) const {
  std::string bytes;
  for (const Token token : tokens) {
    // A model may have more embeddings than its vocabulary has tokens; those spell nothing.
    if (const auto found = bytes_.find(token); found != bytes_.end()) bytes += found->second;
  }
  return bytes;
}

}  // namespace gpt2
