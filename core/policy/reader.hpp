#pragma once

#include <span>
#include <string_view>

#include "config/entry.hpp"
#include "policy/rules.hpp"

namespace hoist::policy {

/// Of the format that this library reads. A key whose meaning changes needs a new one.
inline constexpr std::string_view table_version = "1";

/// Appends the rules of one document, which reasons cite by file and line unless it is built in.
/// Throws ConfigError, after which `tables` may have some of them.
void read_table(Tables& tables, std::span<const config::Entry> entries, std::string_view name,
                bool is_builtin = false);

}  // namespace hoist::policy
