// The usual ways to take a flag's value. Each keeps a reference to its target.
#pragma once

#include <fmt/core.h>

#include <charconv>
#include <string>
#include <type_traits>
#include <vector>

#include "command.hpp"
#include "hoist/error.hpp"

namespace hoist::cli {

[[noreturn]] inline void refuse(const std::string& why) {
  throw Error(ErrorCode::invalid_argument, why);
}

/// CLI11's own conversions read "010" as octal, "" as zero, and let "nan" through a range.
template <class Number>
Number parse_number(const std::string& text, Number least, Number most) {
  Number number{};
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, number);
  const bool in_range = number >= least && number <= most;
  if (error != std::errc{} || end != last || !in_range) {
    refuse(fmt::format("\"{}\" is not a {}number from {} to {}", text,
                       std::is_integral_v<Number> ? "whole " : "", least, most));
  }
  return number;
}

inline Take turn_on(bool& target) {
  return [&target](const std::string& /*text*/) { target = true; };
}

inline Take append_to(std::vector<std::string>& target) {
  return [&target](const std::string& text) { target.push_back(text); };
}

/// The last value wins.
template <class Target, class Parse>
Take store_parsed(Target& target, Parse parse) {
  return [&target, parse](const std::string& text) { target = parse(text); };
}

/// For a string, a path or an optional one. Refuses an empty value, and a second one.
template <class Target>
Take store_name(Target& target) {
  return [&target](const std::string& text) {
    if (target != Target()) refuse("give one, not several");
    if (text.empty()) refuse("the name is empty");
    target = text;
  };
}

inline std::vector<Flag> operator+(std::vector<Flag> first, const std::vector<Flag>& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

}  // namespace hoist::cli
