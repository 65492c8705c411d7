// GGUF files for tests, written without any of Hoist's own code.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/safetensors_file.hpp"

namespace hoist::testing_support {

/// Some of ggml's numbers for its types.
namespace ggml {
inline constexpr std::uint32_t f32 = 0, f16 = 1, q4_0 = 2, q8_0 = 8, q4_k = 12, iq4_nl = 20,
                               i8 = 24;
}

template <class Number>
std::string packed_number(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string gguf_string(std::string_view text) {
  return length_prefix(text.size()).append(text);
}

/// What follows the type of an array: the type of its elements, their count, and themselves.
inline std::string gguf_array(std::uint32_t type, const std::vector<std::string>& elements) {
  std::string bytes = packed_number(type) + length_prefix(elements.size());
  for (const std::string& element : elements) bytes += element;
  return bytes;
}

struct GgufKey {
  static constexpr std::uint32_t u32 = 4, i32 = 5, f32 = 6, boolean = 7, string = 8, array = 9;

  std::string name;
  std::uint32_t type = u32;
  std::string value;  ///< as it is stored
};

struct GgufTensor {
  std::string name;
  std::uint32_t type = ggml::f32;
  std::vector<std::uint64_t> shape;  ///< outermost first
  std::vector<std::byte> data;
};

/// An `alignment` other than 32 also needs its key, "general.alignment".
inline std::string gguf_bytes(const std::vector<GgufTensor>& tensors,
                              const std::vector<GgufKey>& keys = {}, std::size_t alignment = 32) {
  const auto pad = [alignment](std::string& bytes) {
    bytes.resize((bytes.size() + alignment - 1) / alignment * alignment);
  };
  std::string header = "GGUF" + packed_number(3U);
  header += length_prefix(tensors.size()) + length_prefix(keys.size());
  for (const GgufKey& key : keys) {
    header += gguf_string(key.name) + packed_number(key.type) + key.value;
  }
  std::string data;
  for (const auto& [name, type, shape, bytes] : tensors) {
    pad(data);
    header += gguf_string(name) + packed_number(static_cast<std::uint32_t>(shape.size()));
    for (std::size_t i = shape.size(); i-- > 0;) header += length_prefix(shape[i]);
    header += packed_number(type) + length_prefix(data.size());
    data.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }
  pad(header);
  return header + data;
}

inline void write_gguf(const std::filesystem::path& path, const std::vector<GgufTensor>& tensors,
                       const std::vector<GgufKey>& keys = {}) {
  write_file(path, gguf_bytes(tensors, keys));
}

}  // namespace hoist::testing_support
