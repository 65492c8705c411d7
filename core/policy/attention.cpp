// Which of the installed attention kernels to use.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "policy/rules.hpp"
#include "policy/values.hpp"

namespace hoist {

AttentionChoice Policy::attention(const DeviceProfile& device, const InstalledKernels& installed,
                                  Role role) const {
  InstalledKernels kernels;
  for (const auto& [name, version] : installed) kernels[policy::parse_word(name)] = trim(version);
  policy::Traits traits =
      tables_->traits_in({.device = device, .role = role, .installed = kernels});

  // Those that the order leaves out come last.
  std::vector<std::string> order = traits.attention_order.value;
  order.reserve(order.size() + kernels.size());
  for (const auto& [name, version] : kernels) order.push_back(name);

  AttentionChoice choice;
  for (const std::string& name : order) {
    if (kernels.erase(name) == 0) continue;
    const policy::Stated<bool>& works = traits.attention[name];
    if (works.value) choice.kernels.push_back(name);
    choice.reasons.push_back(fmt::format("{} is {}: {}", name, works.value ? "usable" : "not used",
                                         works.rule ? works.why() : "no table knows it"));
  }
  if (std::ranges::count(choice.kernels, "framework") > 0) {
    choice.framework_order = std::move(traits.framework_order.value);
  }
  if (choice.kernels.empty()) {
    choice.reasons.emplace_back("no installed kernel is usable, which leaves plain products");
  }
  return choice;
}

}  // namespace hoist
