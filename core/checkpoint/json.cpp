#include "checkpoint/json.hpp"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <istream>
#include <streambuf>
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

class Blocks : public std::streambuf {
 public:
  explicit Blocks(const JsonText& text) : text_(text) {}

  /// The parser has met a string or a number, and forgotten what came before.
  void end_blank_run() { blank_run_ = 0; }

 private:
  int_type underflow() override {
    const auto block =
        std::span(block_).first(std::min<std::uint64_t>(block_.size(), text_.size - next_));
    if (block.empty()) return traits_type::eof();
    if (blank_run_ > max_blank_run) {
      refuse(text_.path, "{} has more than the limit of {} line breaks and tabs in a row",
             text_.part, max_blank_run);
    }
    text_.read(next_, block);
    next_ += block.size();
    blank_run_ += std::ranges::count_if(block, [](char c) { return c >= '\t' && c <= '\r'; });
    setg(block.data(), block.data(), block.data() + block.size());
    return traits_type::to_int_type(block.front());
  }

  const JsonText& text_;
  std::uint64_t next_ = 0;
  std::size_t blank_run_ = 0;
  std::array<char, 16384> block_{};
};

/// The parser's SAX interface. Every event returns true to go on; faults are thrown.
class Walk {
 public:
  Walk(const JsonText& text, Blocks& blocks, const JsonVisitor& visit)
      : text_(text), blocks_(blocks), visit_(visit) {}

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
    blocks_.end_blank_run();
    keys_.back() = text;
    return true;
  }

  bool parse_error(std::size_t, const std::string&, const std::exception& error) {
    std::string_view reason = error.what();
    reason.remove_prefix(reason.find(' ') + 1);  // the library's tag for the exception
    refuse(text_.path, "{} is not valid JSON: {}", text_.part, excerpt(reason));
  }

 private:
  bool emit(const JsonValue& value) {
    if (value.kind == Kind::string || value.kind == Kind::natural) blocks_.end_blank_run();
    visit_(keys_, value);
    return true;
  }

  bool enter(Kind kind) {
    if (keys_.size() == max_nesting) {
      refuse(text_.path, "{} nests deeper than the limit of {} levels", text_.part, max_nesting);
    }
    emit({kind});
    keys_.emplace_back();
    return true;
  }

  bool leave() {
    keys_.pop_back();
    return true;
  }

  const JsonText& text_;
  Blocks& blocks_;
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

std::string text_of(const JsonValue& value) {
  return value.kind == Kind::natural ? std::to_string(value.natural) : std::string(value.text);
}

void walk_json(const JsonText& text, const JsonVisitor& visit) {
  Blocks blocks(text);
  std::istream stream(&blocks);
  Walk walk(text, blocks, visit);
  nlohmann::json::sax_parse(stream, &walk);
}

void walk_json(const std::filesystem::path& path, std::string_view part, std::string_view text,
               const JsonVisitor& visit) {
  const auto read = [text](std::uint64_t offset, std::span<char> into) {
    text.copy(into.data(), into.size(), offset);
  };
  walk_json({path, part, text.size(), read}, visit);
}

std::string json_quoted(std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) return fmt::format("\"{}\"", text);
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  return json_quoted(text) ==
         nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::ignore);
}

}  // namespace hoist::checkpoint
