// The numbers that a stored weight stands for, whatever its dtype or layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/layout.hpp"

namespace hoist::checkpoint {

struct SourceWeight {
  const TensorInfo* tensor = nullptr;
  const Quantization* quantization = nullptr;  ///< null for a plain one
  std::shared_ptr<const Layout> layout = {};   ///< null too for one that cannot be decoded

  /// Throws ErrorCode::bad_file for parts that do not fit their layout.
  static SourceWeight of(const Checkpoint& checkpoint, const TensorInfo& tensor,
                         const LayoutRegistry& layouts);

  [[nodiscard]] bool lacks_decoder() const noexcept { return quantization != nullptr && !layout; }
  [[nodiscard]] const Shape& shape() const noexcept;
  /// Its own if it is plain. Else the one that it had, or f32, which loses nothing.
  [[nodiscard]] DType plain_dtype() const noexcept;
  /// Whether a ValueReader takes it: integers and complex numbers have only their bytes.
  [[nodiscard]] bool has_values() const noexcept;
};

/// Reads weights as f32, a range at a time, into buffers that it reuses.
class ValueReader {
 public:
  ValueReader(const Checkpoint& checkpoint, unsigned threads)
      : checkpoint_(checkpoint), threads_(threads) {}

  /// With `will_narrow`, f64 is rounded so that rounding it again does no further harm.
  void open(const SourceWeight& weight, bool will_narrow);
  /// Elements of the open weight, valid until the next call.
  std::span<const float> read(std::uint64_t first, std::uint64_t count);

 private:
  void fetch(std::uint64_t offset, std::uint64_t bytes);
  std::span<const float> widen(std::uint64_t first, std::uint64_t count);
  std::span<const float> decode(std::uint64_t first, std::uint64_t count);

  const Checkpoint& checkpoint_;
  unsigned threads_;
  SourceWeight weight_;
  bool will_narrow_ = false;
  std::vector<std::vector<std::byte>> companions_;
  std::vector<std::byte> stored_;
  std::vector<float> values_;
};

}  // namespace hoist::checkpoint
