#include "residency/patch/module_pattern.hpp"

// Unlike std::regex, it neither recurses nor backtracks without end.
#include <boost/regex.hpp>

#include <algorithm>
#include <utility>

namespace hoist::residency {

struct ModulePattern::Expression {
  boost::regex regex;
};

ModulePattern::ModulePattern(std::string text) : text_(std::move(text)) {
  if (text_.find_first_of("\\^$*+?()[]{}|") == text_.npos) return;
  expression_ = std::make_shared<Expression>(Expression{boost::regex("(.*\\.)?(" + text_ + ")")});
}

bool ModulePattern::matches(std::string_view module) const {
  if (expression_) {
    return boost::regex_match(module.data(), module.data() + module.size(), expression_->regex);
  }
  if (module.size() < text_.size()) return false;
  const std::size_t start = module.size() - text_.size();
  return (start == 0 || module[start - 1] == '.') &&
         std::ranges::equal(text_, module.substr(start),
                            [](char wanted, char c) { return wanted == '.' || wanted == c; });
}

}  // namespace hoist::residency
