#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hoist/config.hpp"
#include "hoist/dtype.hpp"
#include "hoist/units.hpp"

namespace hoist::cli {

struct Arguments;

/// Returns all that belongs on standard output, so that a command that fails prints none of it.
using Command = std::string (*)(const Arguments& arguments, const Config& config);

struct RouteArguments {
  std::vector<std::string> ends;
  std::uint64_t bytes = 0;
  std::optional<DType> from_dtype;
  std::optional<DType> to_dtype;
  bool measure = false;
};

/// The command line, checked as far as it can be without a file or a device.
struct Arguments {
  Command command = nullptr;
  std::string help;  ///< to print instead, if there is no command

  std::optional<std::filesystem::path> config;
  std::vector<std::string> settings;
  bool json = false;

  std::string model;
  std::optional<std::string> device;
  std::optional<std::string> memory;  ///< as written, since it may be a share of the device
  std::optional<DType> dtype;
  std::optional<Seconds> compute_time;
  std::vector<std::string> patches;  ///< as written, since a file's name may hold a colon
  unsigned passes = 3;
  bool checksum = false;
  bool verify = false;

  std::string out;
  std::string target;             ///< a dtype or a layout
  std::vector<std::string> kept;  ///< patterns of names

  RouteArguments route;

  std::string plugin;
  std::vector<std::string> suite_flags;  ///< as hoist-conform takes them
};

/// Throws ErrorCode::invalid_argument.
Arguments parse_arguments(int argc, const char* const* argv);

}  // namespace hoist::cli
