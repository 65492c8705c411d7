#include "checkpoint/safetensors.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>
#include <utility>

#include "checkpoint/json.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

using Kind = JsonValue::Kind;

constexpr auto dtypes = std::to_array<std::pair<std::string_view, DType>>({
    {"F32", DType::f32},
    {"F16", DType::f16},
    {"BF16", DType::bf16},
    {"F64", DType::f64},
    {"C64", DType::c64},
    {"BOOL", DType::boolean},
    {"U8", DType::u8},
    {"I8", DType::i8},
    {"U16", DType::u16},
    {"I16", DType::i16},
    {"U32", DType::u32},
    {"I32", DType::i32},
    {"U64", DType::u64},
    {"I64", DType::i64},
    {"F8_E4M3", DType::f8_e4m3fn},
    {"F8_E5M2", DType::f8_e5m2},
    {"F8_E4M3FNUZ", DType::f8_e4m3fnuz},
    {"F8_E5M2FNUZ", DType::f8_e5m2fnuz},
    {"F8_E8M0", DType::f8_e8m0},
    {"F6_E2M3", DType::f6_e2m3},
    {"F6_E3M2", DType::f6_e3m2},
    {"F4", DType::f4},
});

/// One tensor's object in the header, whose fields come in any order. Unknown ones are ignored.
class Description {
 public:
  Description(const File& file, std::string name) : file_(file), name_(std::move(name)) {}

  void take_field(std::string_view field, const JsonValue& value) {
    if (field == "dtype") {
      if (dtype_) reject("has two dtypes");
      dtype_ = dtype_from(value);
    } else if (auto* list = list_named(field)) {
      if (*list) reject("has {} twice", field);
      if (value.kind != Kind::array)
        reject("has {} for its {}, not an array", describe(value), field);
      list->emplace();
    }
  }

  void take_element(std::string_view field, const JsonValue& value) {
    auto* list = list_named(field);
    if (list == nullptr) return;
    if (value.kind != Kind::natural) {
      reject("has {} in its {}, which takes whole numbers from 0 to 2^64 - 1", describe(value),
             field);
    }
    if (list == &shape_ && shape_->size() == max_rank) {
      reject("has more than the limit of {} dimensions", max_rank);
    }
    if (list == &offsets_ && offsets_->size() == 2) reject("has more than two data_offsets");
    (*list)->push_back(value.natural);
  }

  Entry finish(std::uint64_t data_start) && {
    if (!dtype_) reject("has no dtype");
    if (!shape_) reject("has no shape");
    if (!offsets_ || offsets_->size() != 2) reject("needs two data_offsets");
    const std::uint64_t begin = offsets_->front();
    const std::uint64_t end = offsets_->back();
    if (begin > end) reject("has data_offsets [{}, {}] that run backwards", begin, end);
    if (end > std::numeric_limits<std::uint64_t>::max() - data_start) {
      reject("has data_offsets [{}, {}] that overflow 64 bits", begin, end);
    }
    const std::uint64_t bytes = stored_bytes(file_.path(), name_, *dtype_, *shape_);
    if (bytes != end - begin) {
      reject("is {} {}, which takes {}, but its data_offsets [{}, {}] span {}", name_of(*dtype_),
             format_shape(*shape_), counted(bytes, "byte"), begin, end, end - begin);
    }
    return {{std::move(name_), *dtype_, std::move(*shape_), end - begin}, data_start + begin};
  }

 private:
  using List = std::optional<std::vector<std::uint64_t>>;

  template <class... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    refuse(file_.path(), "tensor {} {}", quote(name_),
           fmt::format(format, std::forward<Args>(args)...));
  }

  List* list_named(std::string_view field) {
    return field == "shape" ? &shape_ : field == "data_offsets" ? &offsets_ : nullptr;
  }

  [[nodiscard]] DType dtype_from(const JsonValue& value) const {
    if (value.kind != Kind::string) reject("has {} for its dtype, not a string", describe(value));
    for (const auto& [name, dtype] : dtypes) {
      if (name == value.text) return dtype;
    }
    reject("has the unknown dtype {}", quote(value.text));
  }

  const File& file_;
  std::string name_;
  std::optional<DType> dtype_;
  List shape_;
  List offsets_;
};

/// Collects the header's values into entries.
class Header {
 public:
  Header(const File& file, std::uint64_t data_start) : file_(file), data_start_(data_start) {}

  void operator()(JsonKeys keys, const JsonValue& value) {
    if (keys.empty()) {
      require_object("the header", value);
    } else if (keys[0] == safetensors_metadata_key) {
      take_metadata(keys, value);
    } else if (keys.size() == 1) {
      start_tensor(keys[0], value);
    } else if (keys.size() == 2) {
      current_->take_field(keys[1], value);
    } else if (keys.size() == 3) {
      current_->take_element(keys[1], value);
    }
  }

  Contents finish() && {
    finish_tensor();
    return std::move(contents_);
  }

 private:
  void require_object(std::string_view what, const JsonValue& value) const {
    if (value.kind == Kind::object) return;
    refuse(file_.path(), "{} is {}, not a JSON object", what, describe(value));
  }

  void take_metadata(JsonKeys keys, const JsonValue& value) {
    // MLX writes null for no metadata.
    if (keys.size() == 1 && value.kind != Kind::null)
      require_object(safetensors_metadata_key, value);
    if (keys.size() != 2 || value.kind == Kind::object || value.kind == Kind::array) return;
    if (contents_.metadata.size() == max_metadata_keys) {
      refuse(file_.path(), "has more than the limit of {} metadata keys", max_metadata_keys);
    }
    contents_.metadata.insert_or_assign(keys[1], text_of(value));
  }

  void start_tensor(const std::string& name, const JsonValue& value) {
    finish_tensor();
    if (contents_.entries.size() == max_tensors) {
      refuse(file_.path(), "has more than the limit of {} tensors", max_tensors);
    }
    if (value.kind != Kind::object) require_object("tensor " + quote(name), value);
    current_.emplace(file_, name);
  }

  void finish_tensor() {
    if (current_) contents_.entries.push_back(std::move(*current_).finish(data_start_));
  }

  const File& file_;
  std::uint64_t data_start_;
  std::optional<Description> current_;
  Contents contents_;
};

std::uint64_t find_data_start(const File& file) {
  std::array<char, safetensors_length_bytes> start{};
  if (file.size() < start.size()) {
    refuse(file.path(), "is cut short: it has {}, and the length of its header alone takes {}",
           counted(file.size(), "byte"), start.size());
  }
  file.read(0, std::as_writable_bytes(std::span(start)));
  const std::uint64_t length = safetensors_header_length({start.data(), start.size()});
  if (length > max_header_bytes) {
    refuse(file.path(), "its header claims {} bytes, over the limit of {}; the file has {}", length,
           max_header_bytes, file.size());
  }
  const std::uint64_t data_start = start.size() + length;
  if (data_start > file.size()) refuse_cut_header(file, data_start);
  return data_start;
}

}  // namespace

std::string_view safetensors_name_of(DType dtype) noexcept {
  const auto* row = std::ranges::find(dtypes, dtype, [](const auto& pair) { return pair.second; });
  return row != dtypes.end() ? row->first : "";
}

std::uint64_t safetensors_header_length(std::string_view start) noexcept {
  std::uint64_t length = 0;
  for (std::size_t i = 0; i < std::min(start.size(), safetensors_length_bytes); ++i) {
    length |= std::uint64_t{static_cast<unsigned char>(start[i])} << (8 * i);
  }
  return length;
}

Contents read_safetensors(const File& file) {
  const std::uint64_t data_start = find_data_start(file);
  const auto read = [&](std::uint64_t offset, std::span<char> into) {
    file.read(safetensors_length_bytes + offset, std::as_writable_bytes(into));
  };
  Header header(file, data_start);
  walk_json({file.path(), "the header", data_start - safetensors_length_bytes, read},
            std::ref(header));
  Contents contents = std::move(header).finish();
  check_contents(file, data_start, 1, contents);
  return contents;
}

}  // namespace hoist::checkpoint
