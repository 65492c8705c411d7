#include "checkpoint/json.hpp"

#include <nlohmann/json.hpp>

#include <istream>
#include <vector>

#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

using Kind = JsonValue::Kind;

/// A token can be as long as the file.
std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 240;
  return printable(text.substr(0, longest)) + (text.size() > longest ? "..." : "");
}

/// The parser's SAX interface. Every event returns true to go on; faults are thrown.
class Walk {
 public:
  Walk(const std::filesystem::path& path, std::string_view part, const JsonVisitor& visit)
      : path_(path), part_(part), visit_(visit) {}

  bool null() { return emit({Kind::null, "null"}); }
  bool boolean(bool value) { return emit({Kind::other, value ? "true" : "false"}); }
  bool number_integer(std::int64_t value) { return emit({Kind::other, std::to_string(value)}); }
  bool number_unsigned(std::uint64_t value) { return emit({Kind::natural, {}, value}); }
  bool number_float(double, const std::string& text) { return emit({Kind::other, text}); }
  bool string(const std::string& text) { return emit({Kind::string, text}); }
  bool binary(const nlohmann::json::binary_t&) { return emit({Kind::other, "binary data"}); }

  bool start_object(std::size_t) { return enter(Kind::object); }
  bool start_array(std::size_t) { return enter(Kind::array); }
  bool end_object() { return leave(); }
  bool end_array() { return leave(); }
  bool key(const std::string& text) {
    keys_.back() = text;
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const std::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);  // the library's tag for the exception
    refuse(path_, "{} is not valid JSON: {}", part_, excerpt(reason));
  }

 private:
  bool emit(const JsonValue& value) {
    visit_(keys_, value);
    return true;
  }

  bool enter(Kind kind) {
    if (keys_.size() == max_nesting) {
      refuse(path_, "{} nests deeper than the limit of {} levels", part_, max_nesting);
    }
    emit({kind});
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  const std::filesystem::path& path_;
  std::string_view part_;
  const JsonVisitor& visit_;
  std::vector<std::string> keys_;
};

}  // namespace

std::string describe(const JsonValue& value) {
  switch (value.kind) {
    case Kind::object: return "an object";
    case Kind::array: return "an array";
    case Kind::string: return quote(value.text);
    case Kind::natural: return std::to_string(value.natural);
    default: return excerpt(value.text);
  }
}

void walk_json(std::streambuf& text, const std::filesystem::path& path, std::string_view part,
               const JsonVisitor& visit) {
  std::istream stream(&text);
  Walk walk(path, part, visit);
  nlohmann::json::sax_parse(stream, &walk);
}

}  // namespace hoist::checkpoint
