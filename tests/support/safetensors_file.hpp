// Checkpoints for tests, written without any of Hoist's own code.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace hoist::testing_support {

/// A new, empty folder, removed with all it holds on destruction.
class TempDir {
 public:
  TempDir() {
    std::string name = (std::filesystem::temp_directory_path() / "hoist-test-XXXXXX").string();
    if (::mkdtemp(name.data()) == nullptr) {
      throw std::system_error(errno, std::generic_category(), name);
    }
    path_ = name;
  }
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return path_; }

 private:
  std::filesystem::path path_;
};

struct StoredTensor {
  std::string name;
  std::string dtype;  ///< as the format spells it: "F32"
  std::vector<std::uint64_t> shape;
  std::vector<std::byte> data;
};

template <class Element>
std::vector<std::byte> bytes_from(const std::vector<Element>& elements) {
  const auto bytes = std::as_bytes(std::span(elements));
  return {bytes.begin(), bytes.end()};
}

/// A U8 tensor that holds a text.
inline StoredTensor text_tensor(std::string name, std::string_view text) {
  const auto bytes = std::as_bytes(std::span(text));
  return {std::move(name), "U8", {text.size()}, {bytes.begin(), bytes.end()}};
}

/// An F32 scalar, such as "LAYER.weight_scale".
inline StoredTensor scalar_tensor(std::string name, float value) {
  return {std::move(name), "F32", {}, bytes_from(std::vector{value})};
}

/// Marks "LAYER.weight" as quantized, as ComfyUI does.
inline StoredTensor marker_tensor(const std::string& layer, const std::string& format) {
  return text_tensor(layer + ".comfy_quant", R"({"format": ")" + format + R"("})");
}

inline void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path, std::ios::binary);
  file << bytes;
  file.close();
}

/// The eight bytes that open a safetensors file.
inline std::string length_prefix(std::uint64_t length) {
  std::string bytes;
  for (int shift = 0; shift < 64; shift += 8) bytes += static_cast<char>(length >> shift);
  return bytes;
}

inline std::string json_string(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string json = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || c == '"' || c == '\\') {
      json += {'\\', 'u', '0', '0', hex[byte / 16], hex[byte % 16]};
    } else {
      json += c;
    }
  }
  return json + '"';
}

/// Stores the tensors in the order given, padding the header so that the first begins at
/// `data_offset_mod_8` modulo 8.
inline void write_safetensors(const std::filesystem::path& path,
                              const std::vector<StoredTensor>& tensors,
                              std::size_t data_offset_mod_8 = 0,
                              const std::map<std::string, std::string>& metadata = {}) {
  std::string header = "{";
  for (const auto& [key, value] : metadata) {
    header += header.size() == 1 ? R"("__metadata__":{)" : ",";
    header += json_string(key) + ':' + json_string(value);
  }
  if (!metadata.empty()) header += '}';
  std::string data;
  for (const StoredTensor& tensor : tensors) {
    std::string shape;
    for (const std::uint64_t extent : tensor.shape) {
      shape += (shape.empty() ? "" : ",") + std::to_string(extent);
    }
    if (header.size() > 1) header += ',';
    header += json_string(tensor.name) + R"(:{"dtype":)" + json_string(tensor.dtype) +
              R"(,"shape":[)" + shape + R"(],"data_offsets":[)" + std::to_string(data.size()) +
              ',' + std::to_string(data.size() + tensor.data.size()) + "]}";
    data.append(reinterpret_cast<const char*>(tensor.data.data()), tensor.data.size());
  }
  header += '}';
  while (header.size() % 8 != data_offset_mod_8 % 8) header += ' ';
  write_file(path, length_prefix(header.size()) + header + data);
}

}  // namespace hoist::testing_support
