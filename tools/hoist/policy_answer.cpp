#include "policy_answer.hpp"

#include <utility>

#include "hoist/text.hpp"

namespace hoist::cli {

Answer& Answer::word(std::string_view key, std::string label, std::string_view value) {
  return field(key, value, std::move(label), std::string(value));
}

Answer& Answer::words(std::string_view key, std::string label,
                      const std::vector<std::string>& values) {
  std::string text;
  for (const std::string& value : values) text += (text.empty() ? "" : ", ") + value;
  return field(key, values, std::move(label), values.empty() ? "none" : text);
}

Answer& Answer::flag(std::string_view key, std::string label, bool value) {
  return field(key, value, std::move(label), value ? "yes" : "no");
}

Answer& Answer::size(std::string_view key, std::string label, std::uint64_t bytes) {
  return field(key, bytes, std::move(label), format_size(bytes));
}

Answer& Answer::field(std::string_view key, Json value, std::string label, std::string text) {
  table_.add({std::move(label), std::move(text)});
  return field(key, std::move(value));
}

Answer& Answer::field(std::string_view key, Json value) {
  json_.add(key, std::move(value));
  return *this;
}

std::string Answer::with(const Reasons& reasons, const Context& context) const {
  if (context.json) return Json(json_).add("reasons", reasons).document();
  std::string text = table_.text() + '\n';
  for (const std::string& reason : reasons) text += "- " + printable(reason) + '\n';
  return text;
}

}  // namespace hoist::cli
