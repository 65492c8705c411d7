// Markup that cannot be made from text by mistake.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace hoist::cli {

/// Fit for an element's content and for an attribute in quotes. Very long text is cut short.
std::string escape_html(std::string_view text);

class Html {
 public:
  /// Only a literal is accepted.
  struct Pattern {
    consteval Pattern(const char* literal) : text(literal) {}
    const char* text;
  };

  Html() = default;
  /// Formats as fmt does. Every value but a number or an Html is text, and is escaped.
  template <class... Values>
  explicit Html(Pattern pattern, const Values&... values)
      : markup_(fmt::format(fmt::runtime(pattern.text), inserted(values)...)) {}

  /// Without formatting, for braces that mean themselves.
  static Html verbatim(Pattern literal) {
    Html html;
    html.markup_ = literal.text;
    return html;
  }

  Html& operator+=(const Html& more) {
    markup_ += more.markup_;
    return *this;
  }

  [[nodiscard]] bool empty() const { return markup_.empty(); }
  [[nodiscard]] const std::string& markup() const { return markup_; }

 private:
  template <class Value>
  static auto inserted(const Value& value) {
    if constexpr (std::is_same_v<Value, Html>) {
      return std::string_view(value.markup_);
    } else if constexpr (std::is_arithmetic_v<Value>) {
      return value;
    } else {
      return escape_html(value);
    }
  }

  std::string markup_;
};

}  // namespace hoist::cli
