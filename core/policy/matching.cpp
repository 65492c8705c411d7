#include "policy/matching.hpp"

#include <charconv>
#include <cstddef>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace hoist::policy {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return c >= 'a' && c <= 'z'; }

bool runs_on_into(char one, char other) {
  return (is_digit(one) && is_digit(other)) || (is_letter(one) && is_letter(other));
}

/// Takes dotted numbers off the front of `rest`, and returns how many they were.
std::size_t take_numbers(std::string_view& rest, Version& version) {
  std::size_t count = 0;
  for (unsigned& part : version) {
    if (count > 0 && !rest.starts_with('.')) break;
    const auto [end, error] = std::from_chars(rest.begin() + (count > 0 ? 1 : 0), rest.end(), part);
    if (error != std::errc{}) break;
    rest = {end, rest.end()};
    ++count;
  }
  return count;
}

}  // namespace

Version parse_version(std::string_view text) {
  std::string_view rest = trim(text);
  if (rest.starts_with('v')) rest.remove_prefix(1);
  Version version{};
  if (take_numbers(rest, version) == 0 || rest.starts_with(',')) {
    fail(ErrorCode::invalid_argument, "{} is not a version, such as 2.6.0", quote(text));
  }
  return version;
}

Version parse_generation(std::string_view text) {
  constexpr unsigned least_without_dot = 20;
  const std::string lower = lower_case(trim(text));
  std::string_view rest = lower;
  if (rest.starts_with("sm_")) rest.remove_prefix(3);
  Version version{};
  const std::size_t count = take_numbers(rest, version);
  if (count == 0 || rest.size() > 1 || (rest.size() == 1 && !is_letter(rest[0]))) {
    fail(ErrorCode::invalid_argument, "{} is not a numbered architecture, such as 8.6",
         quote(text));
  }
  if (count == 1 && version[0] >= least_without_dot) return {version[0] / 10, version[0] % 10};
  return version;
}

std::string format_version(const Version& version) {
  const std::string text = fmt::format("{}.{}", version[0], version[1]);
  return version[2] == 0 ? text : fmt::format("{}.{}", text, version[2]);
}

bool has_word(std::string_view name, std::string_view word) {
  const std::string text = ' ' + lower_case(name) + ' ';
  const std::string wanted = lower_case(trim(word));
  if (wanted.empty()) return false;
  for (std::size_t at = text.find(wanted); at != std::string::npos;
       at = text.find(wanted, at + 1)) {
    if (!runs_on_into(text[at - 1], wanted.front()) &&
        !runs_on_into(wanted.back(), text[at + wanted.size()])) {
      return true;
    }
  }
  return false;
}

bool is_architecture(std::string_view architecture, std::string_view pattern) {
  const std::string bare = lower_case(trim(architecture.substr(0, architecture.find(':'))));
  std::string wanted = lower_case(pattern);
  if (!wanted.ends_with('*')) return bare == wanted;
  wanted.pop_back();
  return bare.starts_with(wanted);
}

}  // namespace hoist::policy
