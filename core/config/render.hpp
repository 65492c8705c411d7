// Checked values as text again.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/resolve.hpp"
#include "hoist/config.hpp"

namespace hoist::config {

/// The value, if it is written as one text and not as a list.
std::optional<std::string> one_word(const Key& key, const Value& value);

/// As a file would have it, exactly: reading it gives the same value.
std::string toml_of(const Key& key, const Value& value);

/// In the order of the reference, with the keys of a table together.
std::vector<const Assignments::value_type*> in_order(const Assignments& assignments);

std::vector<Setting> list_of(const Assignments& assignments);
std::string toml_of(const Assignments& assignments);
std::string json_of(const Assignments& assignments);

}  // namespace hoist::config
