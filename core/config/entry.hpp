// One setting as it was written, before anything is known of its key. Every source yields these.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "hoist/config.hpp"

namespace hoist::config {

/// The parts of a key, between its dots.
using Path = std::vector<std::string>;

struct Entry {
  enum class Form : std::uint8_t {
    scalar,
    list,
    empty_table,
    unreadable,  ///< its one value says why; it may have no key
  };
  using Table = std::map<std::string, std::string>;

  Path key{};
  Form form = Form::scalar;
  std::vector<std::string> values{};      ///< as text, so that 2 and "2" are the same
  std::map<std::size_t, Table> tables{};  ///< the items of a list that are tables, by position
  ConfigOrigin origin{};
  std::filesystem::path folder{};  ///< where relative paths start
  bool adds = false;               ///< to plugins.paths, whatever is set before or after
};

/// Stands in for what could not be read, so that reading goes on and all errors are found.
Entry unreadable(ConfigOrigin origin, std::string why, Path key = {});

/// A key for a message, with quotes where TOML needs them: devices."sim:1".memory
std::string dotted(const Path& key);

}  // namespace hoist::config
