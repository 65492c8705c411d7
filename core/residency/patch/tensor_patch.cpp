#include "residency/patch/tensor_patch.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>

#include "hoist/low_rank.hpp"
#include "residency/patch/adapter_contents.hpp"
#include "residency/patch/values.hpp"

namespace hoist::residency {
namespace {

/// Of a delta, read at a time.
constexpr std::size_t delta_chunk_elements = 64 * 1024;

std::vector<float> read_factor(const TensorPatch::Term& term, const TensorInfo& tensor,
                               float scale) {
  std::vector<float> values(elements_of(tensor.shape));
  read_values(term.adapter->checkpoint, tensor, 0, scale, values);
  if (!term.transposed || values.empty()) return values;
  const std::size_t rows = tensor.shape[0];
  const std::size_t columns = values.size() / rows;
  std::vector<float> turned(values.size());
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = 0; column < columns; ++column) {
      turned[column * rows + row] = values[row * columns + column];
    }
  }
  return turned;
}

TensorPatch::Band band_of(const TensorPatch::Term& term) {
  const AdapterEntry& pair = *term.entry;
  return {term.first_row, term.rows, pair.down->shape[0],
          read_factor(term, term.transposed ? *pair.down : *pair.up, term.strength * pair.scale),
          read_factor(term, term.transposed ? *pair.up : *pair.down, 1)};
}

/// Of those `pairs` that cover the rows. None covers only some.
TensorPatch::Band join_bands(std::span<const TensorPatch::Band> pairs, std::uint64_t first_row,
                             std::uint64_t end_row) {
  TensorPatch::Band joined{first_row, end_row - first_row};
  std::vector<const TensorPatch::Band*> covering;
  for (const TensorPatch::Band& pair : pairs) {
    if (pair.first_row > first_row || pair.first_row + pair.rows < end_row) continue;
    covering.push_back(&pair);
    joined.rank += pair.rank;
    joined.down.insert(joined.down.end(), pair.down.begin(), pair.down.end());
  }
  joined.up.reserve(joined.rows * joined.rank);
  for (std::uint64_t row = first_row; row < end_row; ++row) {
    for (const TensorPatch::Band* pair : covering) {
      const auto part =
          std::span(pair->up).subspan((row - pair->first_row) * pair->rank, pair->rank);
      joined.up.insert(joined.up.end(), part.begin(), part.end());
    }
  }
  return joined;
}

void add_delta(const TensorPatch::Term& term, std::uint64_t first, std::span<float> values) {
  std::vector<float> delta;
  for (std::size_t done = 0; done < values.size(); done += delta.size()) {
    delta.resize(std::min(values.size() - done, delta_chunk_elements));
    read_values(term.adapter->checkpoint, *term.entry->delta, first + done,
                term.strength * term.entry->scale, delta);
    const std::span<float> part = values.subspan(done, delta.size());
    std::ranges::transform(part, delta, part.begin(), std::plus{});
  }
}

}  // namespace

TensorPatch::TensorPatch(std::uint64_t columns, std::vector<Term> terms)
    : columns_(columns), terms_(std::move(terms)) {
  std::vector<Band> pairs;
  std::set<std::uint64_t> edges;
  for (const Term& term : terms_) {
    if (!term.entry->is_pair()) continue;
    pairs.push_back(band_of(term));
    edges.insert({term.first_row, term.first_row + term.rows});
  }
  std::uint64_t first_row = 0;
  for (const std::uint64_t edge : edges) {
    Band band = join_bands(pairs, std::exchange(first_row, edge), edge);
    if (band.rank > 0 && band.rows > 0) bands_.push_back(std::move(band));
  }
}

bool TensorPatch::has_deltas() const noexcept {
  return !std::ranges::all_of(terms_, &AdapterEntry::is_pair, &Term::entry);
}

void TensorPatch::merge(std::uint64_t first_element, std::span<float> values) const {
  // Calls `add` with those of `values` that lie in some rows, and their offset in those rows.
  const auto within = [&](std::uint64_t first_row, std::uint64_t rows, const auto& add) {
    const std::uint64_t begin = std::max(first_element, first_row * columns_);
    const std::uint64_t end =
        std::min(first_element + values.size(), (first_row + rows) * columns_);
    if (begin >= end) return;
    add(begin - first_row * columns_, values.subspan(begin - first_element, end - begin));
  };
  for (const Band& band : bands_) {
    within(band.first_row, band.rows, [&](std::uint64_t offset, std::span<float> part) {
      add_low_rank({band.up.data(), band.down.data(), columns_, band.rank}, offset, part);
    });
  }
  for (const Term& term : terms_) {
    if (!term.entry->is_pair()) within(term.first_row, term.rows, std::bind_front(add_delta, term));
  }
}

}  // namespace hoist::residency
