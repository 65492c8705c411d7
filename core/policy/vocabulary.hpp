// The keys of a rule. docs/policy.md lists them for users.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "config/entry.hpp"
#include "policy/rules.hpp"

namespace hoist::policy {

/// The parts of a situation, as bits.
using Facts = std::uint8_t;
namespace fact {
inline constexpr Facts system = 1, backend = 2, device = 4, role = 8, family = 16, precision = 32,
                       installed = 64;
}

struct Term {
  /// One that ends in a dot is followed by a kernel's name.
  std::string_view key;
  /// What a condition looks at, or what is known when a trait is asked for.
  Facts facts;
  /// Adds it to the rule. Throws ErrorCode::invalid_argument.
  void (*add)(Rule& rule, const config::Entry& entry, const Tables& tables);
};

/// Those under `when`. Each may take for granted that the ones before it hold.
std::span<const Term> condition_terms();
std::span<const Term> trait_terms();

}  // namespace hoist::policy
