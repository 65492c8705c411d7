#include "residency/patch/resolve.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/access.hpp"
#include "checkpoint/message.hpp"
#include "residency/patch/adapter_contents.hpp"
#include "residency/patch/naming.hpp"

namespace hoist::residency {
namespace {

std::uint64_t rows_of(const Shape& shape) { return shape.empty() ? 1 : shape[0]; }

/// Without the extents of 1, so that a linear layer and a 1 × 1 convolution are alike.
Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// What the entry adds, upright.
Shape shape_of_change(const AdapterEntry& entry) {
  if (!entry.is_pair()) return entry.delta->shape;
  Shape shape = entry.down->shape;
  shape[0] = entry.up->shape[0];
  return shape;
}

/// An entry and the rows that it is for.
struct Target {
  const AdapterEntry* entry;
  const BaseTensor* tensor;
  std::uint64_t first_row = 0;
  Shape shape = tensor->shape;  ///< of those rows

  [[nodiscard]] bool fits_upright() const {
    if (entry->orientation == AdapterEntry::Orientation::transposed) return false;
    const Shape change = shape_of_change(*entry);
    if (!entry->is_pair()) return squeezed(change) == squeezed(shape);
    // Some trainers store the factor of a convolution as a matrix.
    return rows_of(change) == rows_of(shape) &&
           (squeezed(change) == squeezed(shape) ||
            (change.size() == 2 && elements_of(change) == elements_of(shape)));
  }

  [[nodiscard]] bool fits_transposed() const {
    return entry->orientation != AdapterEntry::Orientation::upright && shape.size() == 2 &&
           shape_of_change(*entry) == Shape{shape[1], shape[0]};
  }

  [[nodiscard]] bool fits() const { return fits_upright() || fits_transposed(); }
};

/// Finds the targets of one patch.
class Matcher {
 public:
  Matcher(const BaseNames& names, const Patch& patch) : names_(names), patch_(patch) {}

  [[nodiscard]] std::optional<Target> target_of(const AdapterEntry& entry) const {
    if (!entry.is_change()) return std::nullopt;
    if (!std::isfinite(patch_.strength * entry.scale)) {
      reject("the strength cannot be {}", patch_.strength);
    }
    const auto mapped = patch_.key_map.find(entry.key);
    if (mapped != patch_.key_map.end()) return fitting(by_map(entry, mapped->second));

    const auto tensors = names_.match(entry.key);
    if (tensors.empty()) return std::nullopt;
    if (tensors.size() > 1) {
      reject("key {} could mean {} or {}; choose with a key map", quote(entry.key),
             quote(tensors[0]->name), quote(tensors[1]->name));
    }
    Target target{&entry, tensors[0]};
    if (!target.fits() && is_for_one_of_several_encoders(entry.key)) return std::nullopt;
    return fitting(std::move(target));
  }

 private:
  template <class... Args>
  [[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) const {
    const std::string text = fmt::format(format, std::forward<Args>(args)...);
    throw Error(ErrorCode::invalid_argument, checkpoint::about(patch_.adapter.path(), text));
  }

  [[nodiscard]] Target by_map(const AdapterEntry& entry, const PatchTarget& wanted) const {
    const BaseTensor* tensor = names_.find(wanted.tensor);
    if (tensor == nullptr) {
      reject("the key map sends {} to {}, which is not a tensor of the model", quote(entry.key),
             quote(wanted.tensor));
    }
    const std::uint64_t all = rows_of(tensor->shape);
    const std::uint64_t rest = all - std::min(all, wanted.first_row);
    const std::uint64_t rows = wanted.rows.value_or(rest);
    if (wanted.first_row > all || rows > rest) {
      reject("the key map sends {} to {} from row {} of {}, which has {}", quote(entry.key),
             checkpoint::counted(rows, "row"), wanted.first_row, quote(tensor->name), all);
    }
    Target target{&entry, tensor, wanted.first_row};
    if (rows != all) {
      target.shape.resize(std::max<std::size_t>(target.shape.size(), 1));
      target.shape[0] = rows;
    }
    return target;
  }

  [[nodiscard]] Target fitting(Target target) const {
    if (target.fits()) return target;
    const bool is_part = target.shape != target.tensor->shape;
    reject("key {} adds {}, but {} {} {} {}; {}", quote(target.entry->key),
           format_shape(shape_of_change(*target.entry)), is_part ? "its rows of" : "tensor",
           quote(target.tensor->name), is_part ? "are" : "is", format_shape(target.shape),
           is_part ? "check the key map" : "is the adapter for this model?");
  }

  const BaseNames& names_;
  const Patch& patch_;
};

/// Only a square weight leaves it in doubt. It is taken to lie as most of the others do.
bool are_squares_transposed(std::span<const Target> targets) {
  using enum AdapterEntry::Orientation;
  int votes = 0;
  for (const Target& target : targets) {
    const auto orientation = target.entry->orientation;
    if (orientation != likely_upright && orientation != likely_transposed) continue;
    if (target.shape.size() != 2) continue;
    if (votes == 0) votes = orientation == likely_transposed ? 1 : -1;  // breaks a tie
    votes += (target.fits_transposed() ? 2 : 0) - (target.fits_upright() ? 2 : 0);
  }
  return votes > 0;
}

}  // namespace

ResolvedPatches resolve_patches(std::span<const BaseTensor> base, std::span<const Patch> patches) {
  ResolvedPatches resolved;
  if (patches.empty()) return resolved;
  const BaseNames names(base);
  std::map<const BaseTensor*, std::vector<TensorPatch::Term>> terms;
  for (const Patch& patch : patches) {
    const Matcher matcher(names, patch);
    const std::shared_ptr<const AdapterContents>& adapter = Access::contents(patch.adapter);
    std::vector<Target> targets;
    std::vector<std::string> unmatched;
    for (const AdapterEntry& entry : adapter->entries) {
      if (std::optional<Target> target = matcher.target_of(entry)) {
        targets.push_back(*std::move(target));
      } else if (unmatched.empty() || unmatched.back() != entry.key) {
        unmatched.push_back(entry.key);
      }
    }
    resolved.unmatched.insert(resolved.unmatched.end(), unmatched.begin(), unmatched.end());
    if (patch.strength == 0) continue;

    const bool squares_transposed = are_squares_transposed(targets);
    for (const Target& target : targets) {
      if (elements_of(target.shape) == 0) continue;
      const bool transposed =
          target.fits_transposed() && (squares_transposed || !target.fits_upright());
      terms[target.tensor].push_back({adapter, target.entry, patch.strength, target.first_row,
                                      rows_of(target.shape), transposed});
    }
  }
  for (auto& [tensor, own] : terms) {
    const std::uint64_t columns = elements_of(tensor->shape) / rows_of(tensor->shape);
    resolved.tensors.emplace(tensor->name, std::make_shared<TensorPatch>(columns, std::move(own)));
  }
  return resolved;
}

}  // namespace hoist::residency
