#include "checkpoint/gguf.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <set>
#include <utility>

#include "checkpoint/gguf_cursor.hpp"
#include "checkpoint/json.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

/// ggml's numbers. The gaps are types that it has withdrawn.
constexpr auto ggml_types = std::to_array<std::pair<std::uint32_t, DType>>({
    {0, DType::f32},         {1, DType::f16},     {2, DType::q4_0},     {3, DType::q4_1},
    {6, DType::q5_0},        {7, DType::q5_1},    {8, DType::q8_0},     {9, DType::q8_1},
    {10, DType::q2_k},       {11, DType::q3_k},   {12, DType::q4_k},    {13, DType::q5_k},
    {14, DType::q6_k},       {15, DType::q8_k},   {16, DType::iq2_xxs}, {17, DType::iq2_xs},
    {18, DType::iq3_xxs},    {19, DType::iq1_s},  {20, DType::iq4_nl},  {21, DType::iq3_s},
    {22, DType::iq2_s},      {23, DType::iq4_xs}, {24, DType::i8},      {25, DType::i16},
    {26, DType::i32},        {27, DType::i64},    {28, DType::f64},     {29, DType::iq1_m},
    {30, DType::bf16},       {34, DType::tq1_0},  {35, DType::tq2_0},   {39, DType::gguf_mxfp4},
    {40, DType::gguf_nvfp4}, {41, DType::q1_0},
});

void check_gguf_version(const File& file, std::uint32_t version) {
  if (version == 2 || version == 3) return;
  if (version == 2U << 24 || version == 3U << 24) {
    refuse(file.path(), "is a big-endian GGUF file; use the little-endian one");
  }
  refuse(file.path(), "is GGUF version {}, and Hoist reads versions 2 and 3", version);
}

std::uint64_t read_count(const File& file, GgufCursor& cursor, std::string_view what,
                         std::uint64_t limit) {
  const auto count = cursor.number<std::uint64_t>();
  if (count > limit) refuse(file.path(), "claims {} {}, over the limit of {}", count, what, limit);
  return count;
}

void read_gguf_metadata(const File& file, GgufCursor& cursor, std::uint64_t count,
                        Contents& contents) {
  std::set<std::string> repeated;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string key = cursor.string();
    if (!contents.metadata.try_emplace(key, cursor.value(key)).second) repeated.insert(key);
  }
  if (repeated.empty()) return;
  contents.warnings.push_back(
      about(file.path(), "using the first value of a repeated metadata key: " +
                             quote_all(std::vector(repeated.begin(), repeated.end()))));
}

/// Its offset counts from the start of the data, which is not known yet.
Entry read_gguf_entry(const File& file, GgufCursor& cursor) {
  TensorInfo tensor{.name = cursor.string(), .shape = {}};
  const auto rank = cursor.number<std::uint32_t>();
  if (rank > max_rank) {
    refuse(file.path(), "tensor {} claims {} dimensions, over the limit of {}", quote(tensor.name),
           rank, max_rank);
  }
  tensor.shape.resize(rank);
  for (std::uint32_t i = rank; i-- > 0;) tensor.shape[i] = cursor.number<std::uint64_t>();

  const auto code = cursor.number<std::uint32_t>();
  const auto* type = std::ranges::find(ggml_types, code, [](const auto& row) { return row.first; });
  if (type == ggml_types.end()) {
    refuse(file.path(), "tensor {} has the unknown GGUF type {}", quote(tensor.name), code);
  }
  tensor.dtype = type->second;
  const unsigned block = block_of(tensor.dtype).elements;
  if (rank > 0 && tensor.shape.back() % block != 0) {
    refuse(file.path(), "tensor {} is {} {}, whose rows end inside a block of {}",
           quote(tensor.name), name_of(tensor.dtype), format_shape(tensor.shape), block);
  }
  tensor.bytes = stored_bytes(file.path(), tensor.name, tensor.dtype, tensor.shape);
  return {std::move(tensor), cursor.number<std::uint64_t>()};
}

std::uint64_t alignment_in(const File& file, const Metadata& metadata) {
  const std::uint64_t alignment =
      number_in(file.path(), metadata, "general.alignment").value_or(32);
  if (alignment == 0 || alignment > std::numeric_limits<std::uint32_t>::max()) {
    refuse(file.path(), "has a general.alignment of {}, not from 1 to 2^32 - 1", alignment);
  }
  return alignment;
}

}  // namespace

std::optional<std::uint64_t> number_in(const std::filesystem::path& path, const Metadata& metadata,
                                       std::string_view key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) return std::nullopt;
  const std::string& text = found->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) {
    refuse(path, "{} is {}, not a whole number", key, quote(text));
  }
  return number;
}

void restore_shape(const std::filesystem::path& path, const Metadata& metadata,
                   TensorInfo& tensor) {
  const auto record = metadata.find("comfy.gguf.orig_shape." + tensor.name);
  if (record == metadata.end()) return;
  const std::string part = "metadata key " + quote(record->first);
  Shape shape;
  walk_json(path, part, record->second, [&](JsonKeys keys, const JsonValue& value) {
    const auto expected = keys.empty() ? JsonValue::Kind::array : JsonValue::Kind::natural;
    if (value.kind != expected || shape.size() == max_rank) {
      refuse(path, "{} is {}, not a shape", part, quote(record->second));
    }
    if (!keys.empty()) shape.push_back(value.natural);
  });
  if (stored_bytes(path, tensor.name, tensor.dtype, shape) != tensor.bytes) {
    refuse(path, "tensor {} is stored as {}, which cannot have been {}", quote(tensor.name),
           format_shape(tensor.shape), format_shape(shape));
  }
  tensor.shape = std::move(shape);
}

Contents read_gguf(const File& file) {
  GgufCursor cursor(file);
  cursor.number<std::uint32_t>();  // the magic number
  check_gguf_version(file, cursor.number<std::uint32_t>());
  const std::uint64_t tensors = read_count(file, cursor, "tensors", max_tensors);
  const std::uint64_t keys = read_count(file, cursor, "metadata keys", max_metadata_keys);

  Contents contents;
  read_gguf_metadata(file, cursor, keys, contents);
  for (std::uint64_t i = 0; i < tensors; ++i) {
    contents.entries.push_back(read_gguf_entry(file, cursor));
  }

  const std::uint64_t alignment = alignment_in(file, contents.metadata);
  const std::uint64_t header_end = cursor.position();
  const std::uint64_t data_start = (header_end + alignment - 1) / alignment * alignment;
  for (auto& [tensor, offset] : contents.entries) {
    if (offset > std::numeric_limits<std::uint64_t>::max() - data_start - tensor.bytes) {
      refuse(file.path(), "tensor {} has an offset of {}, which overflows 64 bits",
             quote(tensor.name), offset);
    }
    // A writer need not add padding that no data follows.
    offset = tensor.bytes == 0 ? header_end : data_start + offset;
  }
  check_contents(file, header_end, alignment, contents);
  return contents;
}

}  // namespace hoist::checkpoint
