#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpt2 {

struct Flags {
  std::filesystem::path folder;
  std::string prompt;
  std::size_t tokens = 0;
  std::vector<std::string> devices;
  std::optional<std::string> memory;
  std::optional<std::string> config;
  std::vector<std::string> settings;
  bool json = false;
};

/// Empty if the help was asked for, and has been printed. Refuses bad usage.
std::optional<Flags> parse_flags(int argc, const char* const* argv);

}  // namespace gpt2
