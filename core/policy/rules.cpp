#include "policy/rules.hpp"

#include <algorithm>

#include "base/fail.hpp"
#include "base/machine.hpp"
#include "base/text.hpp"
#include "policy/names.hpp"

namespace hoist::policy {

std::string Tables::backend_named(std::string_view text) const {
  const std::string name = lower_case(trim(text.substr(0, text.find(':'))));
  if (!is_word(name)) {
    fail(ErrorCode::invalid_argument, "{} is not a backend's name, such as cpu", quote(text));
  }
  const auto alias = aliases.find(name);
  return alias == aliases.end() ? name : alias->second;
}

Traits Tables::traits_in(Situation situation) const {
  situation.device.backend = backend_named(situation.device.backend);
  situation.system = situation.system.empty() ? system_name : parse_system(situation.system);
  situation.family = family_named(situation.family);

  Traits traits;
  for (const Rule& rule : rules) {
    if (!std::ranges::all_of(rule.conditions, [&](auto& holds) { return holds(situation); })) {
      continue;
    }
    for (const auto& state : rule.statements) state(traits, rule);
  }
  return traits;
}

std::string family_named(std::string_view text) {
  return trim(text).empty() ? "unknown" : normal_name(text);
}

Stated<bool> computes_in(DType dtype, const Traits& traits, const DeviceProfile& device) {
  if (dtype == DType::f32) return {true};
  const Stated<Computes>& claim = dtype == DType::f16    ? traits.f16
                                  : dtype == DType::bf16 ? traits.bf16
                                                         : traits.fp8;
  if (claim.value != Computes::if_reported) return {claim.value == Computes::yes, claim.rule};
  const std::vector<DType>& reported = device.dtypes.empty() ? traits.reports.value : device.dtypes;
  return {std::ranges::count(reported, dtype) > 0, claim.rule};
}

}  // namespace hoist::policy
