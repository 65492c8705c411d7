#pragma once

#include <span>
#include <string_view>

namespace hoist::policy {

struct Document {
  std::string_view name;
  std::string_view text;
};

/// The files of config/policy.
std::span<const Document> builtin_documents() noexcept;

}  // namespace hoist::policy
