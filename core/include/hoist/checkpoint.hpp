#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/progress.hpp"

namespace hoist {

namespace checkpoint {
class Catalog;
}

/// A tensor as it is stored.
struct TensorInfo {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  std::uint64_t bytes = 0;
};

/// A tensor that lies in the application's memory, densely and outermost dimension first.
struct MemoryTensor {
  std::string name;
  DType dtype = DType::f32;
  Shape shape;
  std::span<const std::byte> bytes;
};

/// A tensor that is stored in pieces, such as the experts of a layer, or as a part of another.
struct JoinedTensor {
  struct Piece {
    std::string tensor;
    std::uint64_t first = 0;  ///< in elements, like `count`
    std::uint64_t count = 0;
  };

  std::string name;
  Shape shape;
  std::vector<Piece> pieces;  ///< of one dtype; their elements follow one another
};

/// What a checkpoint says about itself. GGUF's numbers and arrays are spelled as in JSON.
using Metadata = std::map<std::string, std::string, std::less<>>;

/// How a stored tensor encodes a weight.
struct Quantization {
  /// Such as "nvfp4" or "q8_0". It need not be one that Hoist can decode. An option that changes
  /// the meaning of the bytes is part of the name, as in "int8_tensorwise+convrot".
  std::string layout;
  /// Of the decoded weight. It includes the layout's padding unless the file records the original.
  Shape shape;
  std::optional<DType> original_dtype = {};
  /// By suffix: "weight_scale", "weight_scale_2", "input_scale". The older "scale_weight" and
  /// "scale_input" are found under the newer suffixes.
  std::map<std::string, const TensorInfo*, std::less<>> companions = {};
  /// The file asks for this weight to be decoded before a product, even where that is slower.
  bool full_precision_product = false;
};

enum class TensorRole : std::uint8_t {
  weight,     ///< stands for itself, quantized or not
  companion,  ///< belongs to the Quantization of a weight
  marker,     ///< only says that weights are quantized
};

/// What a read leaves in the page cache.
enum class Caching : std::uint8_t {
  keep,    ///< all that it read
  bypass,  ///< nothing new, where the file system allows; what is there already is used
};

/// The weights of a model, on disk or in memory. Opening reads and checks only the headers. Copies
/// share the open files, and every member may be called from any thread.
///
/// A member that takes a tensor goes by its name, and throws ErrorCode::not_found if there is no
/// such. References and addresses stay valid while any copy of the checkpoint lives.
class HOIST_API Checkpoint {
 public:
  /// `path` is a safetensors or GGUF file, a shard index, a folder holding one, or a model's folder
  /// in a hub cache. Throws ErrorCode::not_found or ErrorCode::bad_file.
  static Checkpoint open(const std::filesystem::path& path);
  /// Copies no bytes: they must not change while `owner`, which the checkpoint holds, is alive.
  /// Throws ErrorCode::invalid_argument for a repeated name or a size that does not fit its shape.
  static Checkpoint from_memory(std::vector<MemoryTensor> tensors,
                                std::shared_ptr<const void> owner, Metadata metadata = {});

  /// The file or index that was opened, or "(memory)".
  [[nodiscard]] const std::filesystem::path& path() const noexcept;
  /// Every file that was read, an index included. None for a checkpoint in memory.
  [[nodiscard]] std::span<const std::filesystem::path> files() const noexcept;
  /// All that are stored, in natural order of their names.
  [[nodiscard]] std::span<const TensorInfo> tensors() const noexcept;
  /// Null if there is no such tensor. Also finds a tied weight that the file stores under another
  /// name, which `tensors()` leaves out.
  [[nodiscard]] const TensorInfo* find(std::string_view name) const noexcept;
  [[nodiscard]] const Metadata& metadata() const noexcept;
  /// Oddities that did not stop the checkpoint from opening.
  [[nodiscard]] std::span<const std::string> warnings() const noexcept;

  /// The first of `tensors()` with the very same bytes, dtype and shape: itself unless it is tied.
  [[nodiscard]] const TensorInfo& original_of(const TensorInfo& tensor) const;
  [[nodiscard]] TensorRole role_of(const TensorInfo& tensor) const;
  /// Null for a plain tensor, fp8 without a scale included. Throws ErrorCode::bad_file for one
  /// that must not be used as it is stored, yet cannot be decoded: it lacks its marker or a scale,
  /// or its parts do not fit its layout.
  [[nodiscard]] const Quantization* quantization_of(const TensorInfo& tensor) const;

  /// Fills `into` with stored bytes of a tensor, starting `offset` bytes into it. Throws
  /// ErrorCode::io if the file no longer has them.
  void read(const TensorInfo& tensor, std::uint64_t offset, std::span<std::byte> into,
            Caching caching = Caching::keep) const;
  /// Starts to fetch a tensor into the page cache.
  void will_read(const TensorInfo& tensor) const;
  /// Where a tensor's bytes lie. Null if they are in a file, or joined.
  [[nodiscard]] const std::byte* address_of(const TensorInfo& tensor) const;

  /// The same checkpoint in new memory of its own, each tensor at a multiple of 64 bytes. At most
  /// `threads` read it; 0 is one for each processor. Throws ErrorCode::out_of_memory.
  [[nodiscard]] Checkpoint load(unsigned threads = 0, const OnProgress& on_progress = {}) const;

  /// The same checkpoint with more tensors, which are read from where their pieces lie. Throws
  /// ErrorCode::invalid_argument for a name that is taken or pieces that do not make up the shape,
  /// and ErrorCode::unsupported for a piece of a quantized weight.
  [[nodiscard]] Checkpoint with_joined(const std::vector<JoinedTensor>& tensors) const;

 private:
  friend struct Access;
  HOIST_LOCAL explicit Checkpoint(checkpoint::Catalog catalog);
  std::shared_ptr<const checkpoint::Catalog> catalog_;
};

}  // namespace hoist
