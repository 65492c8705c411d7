// The readers of safetensors, GGUF and shard indexes, each behind Checkpoint::open.
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "fuzz/target.hpp"
#include "hoist/checkpoint.hpp"
#include "hoist/error.hpp"
#include "support/gguf_file.hpp"

namespace hoist::fuzz {
namespace {

namespace fs = std::filesystem;
using namespace testing_support;

std::string contents_of(const fs::path& file) {
  std::string bytes(fs::file_size(file), '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

/// `count` bytes that are not all alike.
std::vector<std::byte> ramp(std::size_t count) {
  std::vector<std::byte> bytes(count);
  for (std::size_t i = 0; i < count; ++i) bytes[i] = static_cast<std::byte>(7 * i + count);
  return bytes;
}

void check_refusal(const Error& error) {
  require(error.code() == ErrorCode::bad_file || error.code() == ErrorCode::not_found,
          error.what());
  require_fit_to_show(error.what());
}

void check_marking(const Checkpoint& checkpoint, const TensorInfo& tensor) try {
  const Quantization* quantization = checkpoint.quantization_of(tensor);
  if (quantization == nullptr) return;
  require(!quantization->layout.empty(), tensor.name);
  for (const auto& [suffix, companion] : quantization->companions) {
    require(checkpoint.find(companion->name) == companion, suffix);
  }
} catch (const Error& error) {
  check_refusal(error);
}

/// Its tensors have the sizes of their shapes, fit in its files together, and can be read.
void check_accepted(const Checkpoint& checkpoint) {
  std::string stored;
  for (const fs::path& file : checkpoint.files()) stored += contents_of(file);
  std::uint64_t room = stored.size();
  const TensorInfo* previous = nullptr;
  for (const TensorInfo& tensor : checkpoint.tensors()) {
    require(tensor.bytes == bytes_of(tensor.dtype, tensor.shape), tensor.name);
    require(tensor.bytes <= room, tensor.name);
    room -= tensor.bytes;
    require(checkpoint.find(tensor.name) == &tensor, tensor.name);
    require(previous == nullptr || natural_less(previous->name, tensor.name), tensor.name);
    previous = &tensor;

    std::string bytes(tensor.bytes, '\xa5');
    checkpoint.read(tensor, 0, std::as_writable_bytes(std::span(bytes)));
    require(stored.find(bytes) != std::string::npos, tensor.name);
    check_marking(checkpoint, tensor);
  }
  for (const std::string& warning : checkpoint.warnings()) require_fit_to_show(warning);
}

/// Puts each input in a folder of its own, and opens it.
class CheckpointTarget : public Target {
 protected:
  [[nodiscard]] fs::path path_of(std::string_view name) const { return folder_.path() / name; }

  void try_file(std::string_view name, std::string_view bytes) const {
    // Some file systems flush a file that is truncated and written again.
    fs::remove(path_of(name));
    write_file(path_of(name), bytes);
    std::optional<Checkpoint> checkpoint;
    try {
      checkpoint = Checkpoint::open(path_of(name));
    } catch (const Error& error) {
      return check_refusal(error);
    }
    check_accepted(*checkpoint);
  }

 private:
  TempDir folder_;
};

/// An input that begins with a brace is a header, a zero byte and the data, and is given the right
/// length; or else nearly every change to a header would end at its length. Any other is a file.
class SafetensorsTarget : public CheckpointTarget {
 public:
  [[nodiscard]] std::vector<std::string> seeds() const override {
    const StoredTensor fp8{"a.weight", "F8_E4M3", {2, 4}, ramp(8)};
    const StoredTensor scale = scalar_tensor("a.weight_scale", 0.5F);
    std::vector<std::string> all;
    const auto add = [&](const std::vector<StoredTensor>& tensors,
                         const std::map<std::string, std::string>& metadata = {}) {
      write_safetensors(path_of("seed"), tensors, 0, metadata);
      const std::string file = all.emplace_back(contents_of(path_of("seed")));
      std::size_t data = 0;
      for (const StoredTensor& tensor : tensors) data += tensor.data.size();
      all.push_back(std::string(file).insert(file.size() - data, 1, '\0').substr(8));
    };
    add({{"h.2.w", "F32", {2, 2}, ramp(16)}, {"h.10.w", "F4", {2}, ramp(1)}, {"e", "I64", {0}, {}}},
        {{"format", "pt"}, {"tied", "h.2.w"}});
    add({fp8, scale, marker_tensor("a", "float8_e4m3fn")});
    add({fp8, scalar_tensor("a.weight_scale_inv", 2)});
    add({{"a.weight", "F16", {2}, ramp(4)},
         scalar_tensor("a.scale_weight", 1),
         {"scaled_fp8", "F8_E4M3", {2}, ramp(2)}});
    add({{"a.weight", "U8", {16, 8}, ramp(128)},
         {"a.weight_scale", "F8_E4M3", {128, 4}, ramp(512)},
         scalar_tensor("a.weight_scale_2", 1)},
        {{"_quantization_metadata",
          R"({"format_version":"1.0","layers":{"a":{"format":"nvfp4","orig_shape":[16,16]}}})"}});
    return all;
  }

  [[nodiscard]] std::vector<std::string> words() const override {
    return {"\"dtype\":",
            "\"shape\":[",
            "\"data_offsets\":[",
            "\"__metadata__\":",
            "BF16",
            "BOOL",
            "F6_E2M3",
            "F8_E5M2",
            "F8_E8M0",
            "I8",
            "U8",
            "null",
            "true",
            "-1",
            "1e9",
            "\\u0000",
            "4294967296",
            "9223372036854775808",
            "18446744073709551615",
            ".comfy_quant",
            ".input_scale",
            ".pre_quant_scale",
            "mxfp8",
            "int8_tensorwise",
            "q8_0",
            "convrot",
            "orig_dtype",
            "params",
            "torch.float16",
            "full_precision_matrix_mult"};
  }

  void run(std::string_view input) const override {
    if (!input.starts_with('{')) return try_file("model.safetensors", input);
    const std::string_view header = input.substr(0, input.find('\0'));
    const std::string_view data = input.substr(std::min(header.size() + 1, input.size()));
    try_file("model.safetensors", length_prefix(header.size()).append(header).append(data));
  }
};

/// The input is a whole model, or the first of two parts.
class GgufTarget : public CheckpointTarget {
 public:
  GgufTarget() {
    write_gguf(path_of("model-00002-of-00002.gguf"), {{"last", ggml::f16, {2}, ramp(4)}},
               keys_of_part(1));
  }

  [[nodiscard]] std::vector<std::string> seeds() const override {
    const GgufTensor plain{"norm", ggml::f32, {2}, ramp(8)};
    const GgufTensor blocks{"blk.0.w", ggml::q8_0, {2, 32}, ramp(68)};
    const std::string texts = gguf_array(GgufKey::string, {gguf_string("a"), gguf_string("\xff")});
    const std::string shape = gguf_array(GgufKey::i32, {packed_number(1), packed_number(64)});
    return {gguf_bytes({plain, blocks}), gguf_bytes({plain}, keys_of_part(0)),
            gguf_bytes({blocks}, {{"comfy.gguf.orig_shape.blk.0.w", GgufKey::array, shape}}),
            gguf_bytes({plain}, {{"general.alignment", GgufKey::u32, packed_number(8U)}}, 8),
            gguf_bytes({plain}, {{"tied", GgufKey::string, gguf_string("norm")},
                                 {"real", GgufKey::f32, packed_number(0.5F)},
                                 {"nest", GgufKey::array, gguf_array(GgufKey::array, {texts})}})};
  }

  [[nodiscard]] std::vector<std::string> words() const override {
    return {gguf_string("general.alignment"),
            gguf_string("split.count"),
            gguf_string("a.weight"),
            gguf_string("a.weight_scale"),
            gguf_string("a.comfy_quant"),
            gguf_string("_quantization_metadata"),
            length_prefix(UINT64_MAX),
            length_prefix(std::uint64_t{1} << 32),
            length_prefix(256)};
  }

  void run(std::string_view input) const override { try_file("model-00001-of-00002.gguf", input); }

 private:
  static std::vector<GgufKey> keys_of_part(std::uint32_t index) {
    return {{"split.no", GgufKey::u32, packed_number(index)},
            {"split.count", GgufKey::u32, packed_number(2U)},
            {"split.tensors.count", GgufKey::i32, packed_number(2)}};
  }
};

/// The input is the index of a folder with good shards, a bad one, and a folder.
class IndexTarget : public CheckpointTarget {
 public:
  IndexTarget() {
    const auto table = [](const std::string& layer) {
      return std::map<std::string, std::string>{
          {"_quantization_metadata", R"({"layers":{")" + layer + R"(":"float8_e4m3fn"}})"}};
    };
    write_safetensors(path_of("1"), {{"a", "F32", {2}, ramp(8)}, {"b", "U8", {3}, ramp(3)}}, 0,
                      table("a"));
    write_safetensors(path_of("2"), {{"b", "U8", {5}, ramp(5)}, {"c", "F16", {2}, ramp(4)}}, 0,
                      table("c"));
    fs::create_directory(path_of("in"));
    write_gguf(path_of("in/3"), {{"d", ggml::q8_0, {32}, ramp(34)}});
    write_file(path_of("4"), "<html>");
  }

  [[nodiscard]] std::vector<std::string> seeds() const override {
    std::string wide = "\xff\xfe";
    for (const char c : std::string_view(R"({"weight_map":{"a":"1"}})")) wide += {c, '\0'};
    return {R"({"metadata":{"total_size":15},"weight_map":{"a":"1","b":"2","c":"./2","d":"in/3"}})",
            R"({"weight_map":{"a":"4","b":"5"}})", wide};
  }

  [[nodiscard]] std::vector<std::string> words() const override {
    return {"\"weight_map\":", R"("a":"1",)", R"("c":"2",)", "../",  "in/", "./",
            "index.json",      "\\u0000",     "\\ud800",     "null", "[]",  "{}",
            "\xef\xbb\xbf"};
  }

  void run(std::string_view input) const override { try_file("index.json", input); }
};

}  // namespace

std::unique_ptr<Target> safetensors_target() { return std::make_unique<SafetensorsTarget>(); }
std::unique_ptr<Target> gguf_target() { return std::make_unique<GgufTarget>(); }
std::unique_ptr<Target> index_target() { return std::make_unique<IndexTarget>(); }

}  // namespace hoist::fuzz
