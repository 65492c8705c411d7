#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace hoist::residency {

struct AdapterContents;
struct AdapterEntry;

/// All that a stack of patches does to one tensor, seen as a matrix: its outermost dimension by all
/// the others. It is immutable, and any thread may use it.
class TensorPatch {
 public:
  /// One key of one adapter, already checked against the rows that it changes.
  struct Term {
    std::shared_ptr<const AdapterContents> adapter;
    const AdapterEntry* entry = nullptr;  ///< of `adapter`
    float strength = 1.0F;
    std::uint64_t first_row = 0;
    std::uint64_t rows = 0;
    bool transposed = false;  ///< the tensor is stored as [in, out]

    bool operator==(const Term&) const = default;
  };

  /// Rows that the same pairs change, with those pairs joined along the rank, for add_low_rank.
  struct Band {
    std::uint64_t first_row = 0;
    std::uint64_t rows = 0;
    std::size_t rank = 0;
    std::vector<float> up{};    ///< [rows, rank], scaled
    std::vector<float> down{};  ///< [rank, columns]
  };

  /// Reads the factors. Throws ErrorCode::io, or ErrorCode::bad_file if one is not finite.
  TensorPatch(std::uint64_t columns, std::vector<Term> terms);

  [[nodiscard]] std::uint64_t columns() const noexcept { return columns_; }
  /// Disjoint and rising. Rows in none of them have no low-rank change.
  [[nodiscard]] std::span<const Band> bands() const noexcept { return bands_; }
  /// Whether there is more to it than the bands, so that only `merge` can apply it.
  [[nodiscard]] bool has_deltas() const noexcept;

  /// Patches the tensor's decoded elements from `first_element` on: the bands, then each delta. The
  /// bits do not depend on how a tensor is cut into calls. Deltas are read from their files, which
  /// may throw ErrorCode::io.
  void merge(std::uint64_t first_element, std::span<float> values) const;

  /// The same adapters, strengths and rows, in the same order.
  bool operator==(const TensorPatch& other) const noexcept {
    return columns_ == other.columns_ && terms_ == other.terms_;
  }

 private:
  std::uint64_t columns_;
  std::vector<Term> terms_;
  std::vector<Band> bands_;
};

}  // namespace hoist::residency
