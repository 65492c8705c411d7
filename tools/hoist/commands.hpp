// One file for each. A command gathers a report, and words it for people or hands it to json.hpp.
#pragma once

#include <string>

#include "arguments.hpp"

namespace hoist::cli {

/// Becomes the program hoist-conform, which prints as it goes and sets the exit status.
[[noreturn]] std::string conform(const Arguments& arguments, const Config& config);
std::string convert(const Arguments& arguments, const Config& config);
std::string devices(const Arguments& arguments, const Config& config);
std::string inspect(const Arguments& arguments, const Config& config);
std::string plan(const Arguments& arguments, const Config& config);
std::string route(const Arguments& arguments, const Config& config);
std::string run(const Arguments& arguments, const Config& config);

}  // namespace hoist::cli
