// What the names in an adapter mean.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "residency/patch/resolve.hpp"

namespace hoist::residency {

enum class AdapterRole : std::uint8_t {
  down,
  up,
  embedding_down,
  embedding_up,
  alpha,
  up_bias,
  delta,
  bias_delta,
  base_copy,  ///< PEFT saves an embedding beside its pair
  other_method,
  bare,  ///< has no known ending
};

struct AdapterName {
  std::string_view key;
  AdapterRole role = AdapterRole::bare;
  std::string_view method{};  ///< for `other_method`
};

AdapterName parse_adapter_name(std::string_view tensor) noexcept;

/// Whether a key is for a text encoder that has siblings, whose layers have the same names.
bool is_for_one_of_several_encoders(std::string_view key) noexcept;

/// Finds tensors by key, though trainers and models each put their own prefixes before a name.
class BaseNames {
 public:
  explicit BaseNames(std::span<const BaseTensor> base);

  /// Null if there is none.
  [[nodiscard]] const BaseTensor* find(std::string_view name) const;
  /// Those that match with the fewest prefixes taken off.
  [[nodiscard]] std::span<const BaseTensor* const> match(std::string_view key) const;

 private:
  struct Matches {
    std::size_t distance = SIZE_MAX;
    std::vector<const BaseTensor*> tensors;
  };
  using Index = std::unordered_map<std::string, Matches>;

  static void add(Index& index, std::string name, std::size_t distance, const BaseTensor& tensor);

  Index dotted_;
  Index flat_;  // with underscores for dots
};

}  // namespace hoist::residency
