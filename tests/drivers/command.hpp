#pragma once

#include <sys/wait.h>

#include <cstdio>
#include <string>

namespace hoist::drivers {

struct CommandResult {
  int status;
  std::string output;
};

/// Runs a shell command, and takes its standard output.
inline CommandResult run_command(const std::string& line) {
  std::FILE* pipe = popen(line.c_str(), "r");
  if (pipe == nullptr) return {-1, "popen failed"};
  std::string output;
  for (int next = 0; (next = std::fgetc(pipe)) != EOF;) output += static_cast<char>(next);
  const int status = pclose(pipe);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -1, output};
}

inline std::string in_quotes(const std::string& path) { return "'" + path + "'"; }

}  // namespace hoist::drivers
