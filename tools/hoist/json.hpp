// Scripts rely on the names in a command's JSON: add fields, but keep the old ones.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>

namespace hoist::cli {

/// A value to print: `Json{{"name", name}, {"shape", shape}}`. It keeps nlohmann-json, which is
/// slow to compile, in one file.
class Json {
 public:
  Json();  ///< null
  Json(bool value);
  Json(double value);
  Json(std::int64_t value);
  Json(std::uint64_t value);
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(std::initializer_list<std::pair<std::string_view, Json>> fields);

  template <std::signed_integral Number>
  Json(Number value) : Json(static_cast<std::int64_t>(value)) {}
  template <std::unsigned_integral Number>
  Json(Number value) : Json(static_cast<std::uint64_t>(value)) {}
  template <class Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  template <std::ranges::range Range>
    requires(!std::convertible_to<Range, std::string_view>)
  Json(const Range& items) : Json(array()) {
    for (const auto& item : items) push(item);
  }

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  static Json array();
  static Json object();

  /// To an array.
  Json& push(Json item);
  /// To an object, which must not have that key yet.
  Json& add(std::string_view key, Json value);

  /// Indented, and in ASCII, so that no name can drive a terminal. Bytes that are not UTF-8 become
  /// U+FFFD.
  [[nodiscard]] std::string document() const;

 private:
  std::unique_ptr<nlohmann::ordered_json> value_;
};

}  // namespace hoist::cli
