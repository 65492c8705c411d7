#include "words.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>
#include <stdexcept>

#include "refuse.hpp"

namespace gpt2 {
namespace {

// GPT-2's rule. White space is spelt out because PCRE2's \s also takes U+180E, unlike Unicode.
constexpr std::string_view word_pattern = R"('(?:s|t|re|ve|m|ll|d))"
                                          R"(| ?\p{L}+)"
                                          R"(| ?\p{N}+)"
                                          R"(| ?[^\t-\r\x85\p{Z}\p{L}\p{N}]+)"
                                          R"(|[\t-\r\x85\p{Z}]+(?![^\t-\r\x85\p{Z}]))"
                                          R"(|[\t-\r\x85\p{Z}]+)";

PCRE2_SPTR units_of(std::string_view text) { return reinterpret_cast<PCRE2_SPTR>(text.data()); }

class WordPattern {
 public:
  WordPattern() {
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(units_of(word_pattern), word_pattern.size(),
                              PCRE2_UTF | PCRE2_ANCHORED, &error, &offset, nullptr));
    if (!code_ || !match_) throw std::runtime_error("PCRE2 cannot compile a Unicode pattern");
  }

  /// Matching checks the whole text first, unless it is told not to.
  void require_utf8(std::string_view text) {
    const int status = match(text, 0);
    if (status <= PCRE2_ERROR_UTF8_ERR1 && status >= PCRE2_ERROR_UTF8_ERR21) {
      refuse("the prompt is not valid UTF-8 at byte {}", pcre2_get_startchar(match_.get()));
    }
  }

  /// `text` must be UTF-8 and not empty; every such text starts with a word.
  std::string_view first_word(std::string_view text) {
    if (const int status = match(text, PCRE2_NO_UTF_CHECK); status < 0) {
      refuse("the prompt cannot be split into words (PCRE2 error {})", status);
    }
    return text.substr(0, pcre2_get_ovector_pointer(match_.get())[1]);
  }

 private:
  int match(std::string_view text, std::uint32_t options) {
    return pcre2_match(code_.get(), units_of(text), text.size(), 0, options, match_.get(), nullptr);
  }

  std::unique_ptr<pcre2_code, void (*)(pcre2_code*)> code_{nullptr, pcre2_code_free};
  std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)> match_{
      pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
};

}  // namespace

std::vector<std::string_view> split_into_words(std::string_view text) {
  WordPattern pattern;
  pattern.require_utf8(text);

  std::vector<std::string_view> words;
  while (true) {
    // What comes before a marker is split as if the text ended there.
    const std::size_t marker = text.find(end_of_text_marker);
    for (std::string_view rest = text.substr(0, marker); !rest.empty();) {
      words.push_back(pattern.first_word(rest));
      rest.remove_prefix(words.back().size());
    }
    if (marker == std::string_view::npos) return words;
    words.push_back(end_of_text_marker);
    text.remove_prefix(marker + end_of_text_marker.size());
  }
}

}  // namespace gpt2
