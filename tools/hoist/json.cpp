#include "json.hpp"

#include <nlohmann/json.hpp>

namespace hoist::cli {
namespace {

using Tree = nlohmann::ordered_json;

}  // namespace

Json::Json() : value_(std::make_unique<Tree>()) {}
Json::Json(bool value) : value_(std::make_unique<Tree>(value)) {}
Json::Json(double value) : value_(std::make_unique<Tree>(value)) {}
Json::Json(std::int64_t value) : value_(std::make_unique<Tree>(value)) {}
Json::Json(std::uint64_t value) : value_(std::make_unique<Tree>(value)) {}
Json::Json(std::string_view text) : value_(std::make_unique<Tree>(text)) {}

Json::Json(std::initializer_list<std::pair<std::string_view, Json>> fields) : Json(object()) {
  for (const auto& [key, value] : fields) add(key, value);
}

Json::Json(const Json& other) : value_(std::make_unique<Tree>(*other.value_)) {}
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_ = std::move(other.value_);
  return *this;
}

Json Json::array() {
  Json json;
  *json.value_ = Tree::array();
  return json;
}

Json Json::object() {
  Json json;
  *json.value_ = Tree::object();
  return json;
}

Json& Json::push(Json item) {
  value_->push_back(std::move(*item.value_));
  return *this;
}

// Past the map's own insertion, which searches all the keys, however many a file brings.
Json& Json::add(std::string_view key, Json value) {
  value_->get_ref<Tree::object_t&>().emplace_back(key, std::move(*value.value_));
  return *this;
}

std::string Json::document() const {
  return value_->dump(2, ' ', true, Tree::error_handler_t::replace) + '\n';
}

}  // namespace hoist::cli
