// How quantized tensors are stored, and the conversions to and from that form on the host.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hoist/cast.hpp"
#include "hoist/device_info.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"

namespace hoist {

/// One of the plain tensors that a quantized tensor is stored as: its data, or a companion.
struct PartInfo {
  std::string name;  ///< its suffix in a file: "weight", "weight_scale", "weight_scale_2"
  DType dtype = DType::u8;
  Shape shape{};
  std::uint64_t bytes = 0;

  bool operator==(const PartInfo&) const = default;
};

/// A part that any layout may have: the scale of a layer's input. Decoding does not use it.
inline constexpr const char* input_scale_part = "input_scale";

/// What a slice of a tensor holds of one of its parts. Both are `runs` equal runs of bytes, and
/// each of the slice's lies `offset` bytes into that of the whole.
struct PartSlice {
  PartInfo part;
  std::uint64_t runs = 1;
  std::uint64_t offset = 0;
};

/// A granule is the least that decodes on its own: an element, a block or a row. Granule `i` lies
/// `i * bytes` into the data, and holds the logical elements from `i * elements` on. Any data
/// behind the last one is padding, and zero.
struct Granules {
  std::uint64_t count = 0;
  std::uint64_t elements = 1;  ///< without padding
  std::uint64_t bytes = 1;     ///< with padding
};

/// Some granules of a tensor, in host memory that needs no alignment.
template <class Byte>
struct BasicPackedRange {
  Shape shape;  ///< logical, of the whole tensor
  std::uint64_t first = 0;
  std::uint64_t count = 0;
  Byte* data = nullptr;                       ///< of granule `first`
  std::vector<std::span<Byte>> companions{};  ///< each one whole, in the order of Layout::parts
};
using PackedRange = BasicPackedRange<const std::byte>;
using MutablePackedRange = BasicPackedRange<std::byte>;

/// Devices that multiply matrices in a layout without decoding them. Empty fields match any.
struct Hardware {
  std::string backend{};
  std::string architecture{};    ///< the lowest, as dotted numbers: "8.9"
  std::optional<DType> dtype{};  ///< one of DeviceInfo::dtypes
};

struct LayoutInfo {
  std::string name;
  /// More general layouts or families, nearest first, whose handlers also serve this one.
  std::vector<std::string> parents{};
  std::vector<Hardware> fast_product{};  ///< any one is enough
  bool encodes = false;
  bool needs_amax = false;  ///< Layout::calibrate uses its argument
};

/// As in CastOptions.
struct CodingOptions {
  unsigned threads = 0;
  Simd simd = Simd::avx512;
  bool bypass_cache = false;
};

/// A quantized format. It is immutable, and any thread may use it. An application adds its own by
/// deriving from this class. Bad arguments throw ErrorCode::invalid_argument.
class HOIST_API Layout {
 public:
  Layout(const Layout&) = delete;
  Layout& operator=(const Layout&) = delete;
  virtual ~Layout();

  [[nodiscard]] const LayoutInfo& info() const noexcept { return info_; }
  [[nodiscard]] const std::string& name() const noexcept { return info_.name; }
  [[nodiscard]] bool has_fast_product(const DeviceInfo& device) const;

  /// What `encode` stores a tensor of this logical shape as: the data, then the companions. Like
  /// `granules`, it throws if the layout cannot hold that shape.
  [[nodiscard]] virtual std::vector<PartInfo> parts(const Shape& shape) const = 0;
  [[nodiscard]] virtual Granules granules(const Shape& shape) const = 0;
  /// The shape that this data decodes to if none of it is padding.
  [[nodiscard]] virtual Shape padded_shape(const PartInfo& data) const { return data.shape; }
  /// Throws, naming the part at fault, unless these parts, in any order, hold a tensor of this
  /// logical shape. Files may differ from `parts`: in a scale for each row, or one typed as bytes.
  void validate(const Shape& shape, std::span<const PartInfo> stored) const;

  /// What cuts across this dimension must be multiples of, so that no packed byte has to change.
  /// It is 0, as by default, if there can be none.
  [[nodiscard]] virtual std::uint64_t block_along(const Shape& shape, std::size_t dimension) const;
  /// What the tensor between two such cuts holds of a part that passed `validate`. A part that the
  /// whole tensor shares is there in full.
  [[nodiscard]] PartSlice slice(const Shape& shape, const PartInfo& stored, std::size_t dimension,
                                Interval run) const;

  /// Writes the range's logical elements, densely, as f32, f16 or bf16. They are computed in f32
  /// and rounded once, and every instruction set gives the same bits. A scale of f32 must be
  /// finite. For fp8 and int8, an empty one stands for 1.
  void decode(const PackedRange& from, void* to, DType dtype,
              const CodingOptions& options = {}) const;

  /// The first step of quantizing: clears the companions, and sets the scales that the whole
  /// tensor shares from its `largest_magnitude`.
  void calibrate(const Shape& shape, float amax,
                 const std::vector<std::span<std::byte>>& companions) const;
  /// The second: packs the range's logical elements, of any castable type, and fills in their share
  /// of the companions. They must be finite. Throws ErrorCode::unsupported unless `info().encodes`.
  void encode(const void* from, DType dtype, const MutablePackedRange& to,
              const CodingOptions& options = {}) const;

 protected:
  explicit Layout(LayoutInfo info) : info_(std::move(info)) {}

  /// Whether a file may hold `stored` in place of `usual`, which is one of `parts(shape)`.
  [[nodiscard]] virtual bool accepts(const Shape& shape, const PartInfo& usual,
                                     const PartInfo& stored) const;
  /// The same for a companion of which only the size is known.
  [[nodiscard]] virtual bool accepts_size(const Shape& shape, const PartInfo& usual,
                                          std::uint64_t bytes) const;

  /// The work of `slice`, for one of `parts(shape)` and a run that has been checked.
  [[nodiscard]] virtual PartSlice cut(const Shape& shape, const PartInfo& stored,
                                      std::size_t dimension, Interval run) const;

  // The work of `decode`, `calibrate` and `encode`. Arguments have been checked, ranges are not
  // empty, and several threads may be at work on other ranges.
  virtual void unpack(const PackedRange& from, void* to, DType dtype,
                      const CodingOptions& options) const = 0;
  virtual void set_scales(float amax, const std::vector<std::span<std::byte>>& companions) const;
  virtual void pack(const float* from, const MutablePackedRange& to) const;

 private:
  HOIST_LOCAL void check_companions(const Shape& shape,
                                    const std::vector<std::uint64_t>& sizes) const;

  LayoutInfo info_;
};

/// Layouts by name. It is a value; Runtime::layouts gives a runtime's own.
class HOIST_API LayoutRegistry {
 public:
  /// Starts with float8_e4m3fn, float8_e5m2, int8_tensorwise, mxfp8, nvfp4, and GGUF's q4_0, q4_1,
  /// q5_0, q5_1, q8_0 and q2_k to q6_k.
  LayoutRegistry();

  /// Throws ErrorCode::invalid_argument if the name is taken.
  void add(std::shared_ptr<const Layout> layout);

  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<const Layout> find(std::string_view name) const noexcept;
  /// Throws ErrorCode::unsupported instead, with the names that there are.
  [[nodiscard]] std::shared_ptr<const Layout> at(std::string_view name) const;
  [[nodiscard]] std::span<const std::shared_ptr<const Layout>> all() const noexcept {
    return layouts_;
  }

 private:
  std::vector<std::shared_ptr<const Layout>> layouts_;
};

}  // namespace hoist
