#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "context.hpp"
#include "hoist/policy.hpp"
#include "json.hpp"
#include "table.hpp"

namespace hoist::cli {

/// What a `hoist policy` command prints. Each field has a name in JSON, and a label in the text.
class Answer {
 public:
  Answer& word(std::string_view key, std::string label, std::string_view value);
  Answer& words(std::string_view key, std::string label, const std::vector<std::string>& values);
  Answer& flag(std::string_view key, std::string label, bool value);
  Answer& size(std::string_view key, std::string label, std::uint64_t bytes);
  Answer& field(std::string_view key, Json value, std::string label, std::string text);
  /// For JSON alone.
  Answer& field(std::string_view key, Json value);

  [[nodiscard]] std::string with(const Reasons& reasons, const Context& context) const;

 private:
  Json json_ = Json::object();
  Table table_{"<<"};
};

}  // namespace hoist::cli
