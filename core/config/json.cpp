// Settings and their schema as JSON. The only file of config/ that includes nlohmann-json.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <charconv>
#include <optional>
#include <string>

#include "base/text.hpp"
#include "config/render.hpp"
#include "hoist/error.hpp"
#include "hoist/units.hpp"

namespace hoist::config {
namespace {

using Json = nlohmann::ordered_json;

/// In ASCII, so that no name can drive a terminal.
std::string document_of(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

/// A number and a unit larger than the byte, but not "5m", which may as well be minutes.
std::optional<std::uint64_t> bytes_of_option(std::string_view text) try {
  if (text.find_first_of("KMGTkmgt") == text.npos || text.ends_with('m')) return std::nullopt;
  return parse_size(text);
} catch (const Error&) {
  return std::nullopt;
}

/// Only the plugin knows what its option means, so it stays text unless it is plainly no text.
Json json_of_option(const std::string& text) {
  if (const auto bytes = bytes_of_option(text)) return *bytes;
  std::int64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  if (std::to_string(number) == text) return number;
  return text == "true" || text == "false" ? Json(text == "true") : Json(text);
}

Json json_of_patches(const std::vector<PatchSettings>& patches) {
  Json list = Json::array();
  for (const PatchSettings& patch : patches) {
    // By way of its shortest digits, or 0.8F would become 0.800000011920929.
    const Json strength = Json::parse(fmt::format("{}", patch.strength));
    list.push_back({{"file", patch.file.native()}, {"strength", strength}});
  }
  return list;
}

Json json_of_value(const Key& key, const Value& value) {
  switch (key.type) {
    case Type::count: return value.number;
    case Type::size:
    case Type::size_or_share:
      if (value.size.share > 0.0 && value.size.bytes == 0) return Json::parse(toml_of(key, value));
      return value.size.bytes;
    case Type::duration: return value.duration.count();
    case Type::time_limit:
      return value.duration > Seconds{} ? Json(value.duration.count()) : Json("off");
    case Type::flag: return value.number != 0;
    case Type::patches: return json_of_patches(value.patches);
    case Type::text: return json_of_option(value.items[0]);
    default: break;
  }
  const auto word = one_word(key, value);
  return word ? Json(*word) : Json(value.items);
}

// The schema describes the plain spellings, which an editor should suggest. The reader takes more.

constexpr std::string_view word_pattern = "^[A-Za-z0-9_-]{1,64}$";
constexpr std::string_view device_pattern =
    "^[A-Za-z0-9_-]{1,64}(:([0-9]+|([Gg][Pp][Uu]-)?[0-9A-Fa-f-]{32,36}))?$";

Json text_like(std::string_view pattern) { return {{"type", "string"}, {"pattern", pattern}}; }
Json array_of(const Json& item) { return {{"type", "array"}, {"items", item}}; }
Json either(const Json& one, const Json& other) { return {{"anyOf", Json::array({one, other})}}; }

Json quantity_in(std::string_view units) {
  return text_like(fmt::format(R"(^[0-9]+(\.[0-9]+)? ?({})$)", units));
}

Json whole_number(const Key& key) {
  Json schema{{"type", "integer"}, {"minimum", key.least}};
  if (key.most != UINT64_MAX) schema["maximum"] = key.most;
  return schema;
}

Json closed_table(const Json& properties = Json::object()) {
  return {{"type", "object"}, {"properties", properties}, {"additionalProperties", false}};
}

Json schema_of_value(const Key& key) {
  const std::string size_units = "([KMGTkmgt][Ii]?)?[Bb]?";
  const std::string time_units = "ns|us|ms|s|min|h";
  Json path{{"type", "string"}, {"minLength", 1}};
  switch (key.type) {
    case Type::count: return whole_number(key);
    case Type::size: return either(whole_number(key), quantity_in(size_units));
    case Type::size_or_share: return either(whole_number(key), quantity_in(size_units + "|%"));
    case Type::duration: return quantity_in(time_units);
    case Type::time_limit: return either(quantity_in(time_units), {{"const", "off"}});
    case Type::flag: return {{"type", "boolean"}};
    case Type::choice: return {{"enum", split(key.choices, ", ")}};
    case Type::choices: return array_of({{"enum", split(key.choices, ", ")}});
    case Type::backend: return text_like(word_pattern);
    case Type::backends: return array_of(text_like(word_pattern));
    case Type::devices:
      return either(text_like(device_pattern), array_of(text_like(device_pattern)));
    case Type::file_to_write:
    case Type::file: return path;
    case Type::files:
    case Type::folders: return array_of(path);
    case Type::patches: {
      Json patch = closed_table({{"file", path}, {"strength", {{"type", "number"}}}});
      patch["required"] = Json::array({"file"});
      return array_of(either(path, patch));
    }
    case Type::text: return {{"type", Json::array({"string", "number", "boolean"})}};
    case Type::words: return array_of({{"type", "string"}});
    case Type::digest: return text_like("^[0-9A-Fa-f]{64}$");
  }
  return {};
}

/// The schema of one part of a key, within that of its table.
Json& schema_within(Json& table, std::string_view part) {
  if (table.is_null()) table = closed_table();
  if (!is_chosen(part)) return table["properties"][std::string(part)];
  table.erase("properties");
  return table["patternProperties"][std::string(part == "DEVICE" ? device_pattern : word_pattern)];
}

}  // namespace

std::string json_of(const Assignments& assignments) {
  Json document = Json::object();
  for (const Key& key : keys()) document[std::string(split(key.name, ".")[0])] = Json::object();
  Json origins = Json::object();
  for (const auto* pair : in_order(assignments)) {
    const auto& [path, assignment] = *pair;
    Json* place = &document;
    for (const std::string& part : path) place = &(*place)[part];
    *place = json_of_value(*assignment.key, assignment.value);
    // Each key is there once, so it need not be looked for.
    origins.get_ref<Json::object_t&>().emplace_back(dotted(path), to_string(assignment.origin));
  }
  document["origins"] = std::move(origins);
  return document_of(document);
}

}  // namespace hoist::config

std::string hoist::Config::schema() {
  using namespace config;
  Json schema{{"$schema", "http://json-schema.org/draft-07/schema#"},
              {"title", "Hoist's config file"}};
  schema.update(closed_table());
  const Assignments& built_in = defaults().provenance->assignments;
  for (const Key& key : config::keys()) {
    const auto parts = split(key.name, ".");
    Json* place = &schema;
    for (const std::string_view part : parts) place = &schema_within(*place, part);
    *place = {{"description", key.description}};
    place->update(schema_of_value(key));
    const auto found = built_in.find(Path(parts.begin(), parts.end()));
    if (found != built_in.end())
      (*place)["default"] = Json::parse(toml_of(key, found->second.value));
  }
  return document_of(schema);
}
