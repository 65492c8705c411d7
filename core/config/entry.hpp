// One setting as it was written, before anything is known of its key. Every source yields these.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace hoist::config {

struct Entry {
  enum class Form : std::uint8_t { scalar, list, empty_table };

  std::vector<std::string> key;  ///< the parts between the dots
  Form form = Form::scalar;
  std::vector<std::string> values{};  ///< as text, so that 2 and "2" are the same
  std::string origin{};               ///< "FILE:LINE:COLUMN", a variable's name, or "--set"
  std::filesystem::path folder{};     ///< where relative paths start
  bool adds = false;                  ///< to plugins.paths, whatever is set before or after
};

/// A key for a message, with quotes where TOML needs them: devices."sim:1".memory
std::string dotted(const std::vector<std::string>& key);

}  // namespace hoist::config
