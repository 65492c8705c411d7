#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace hoist::residency {

/// A regular expression for the end of a module's dotted name, as in PEFT's `alpha_pattern`.
/// Both members throw std::runtime_error if it is malformed or too costly to match.
class ModulePattern {
 public:
  explicit ModulePattern(std::string text);

  [[nodiscard]] bool matches(std::string_view module) const;
  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  struct Expression;

  std::string text_;
  std::shared_ptr<const Expression> expression_;  // null for a plain name, of which there are many
};

}  // namespace hoist::residency
