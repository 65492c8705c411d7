#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hoist/plugin/host.hpp"

namespace hoist::sim {

enum class PeerMode : std::uint8_t { off, on, corrupt };
enum class Failure : std::uint8_t { error, out_of_memory, device_lost, hang };

/// The [backends.sim] table.
struct Options {
  explicit Options(const plugin::Host& host);

  std::uint32_t devices;
  std::uint64_t memory;
  std::uint64_t max_allocation;
  double bandwidth;                  ///< bytes a second, in each direction of each device's link
  std::chrono::nanoseconds latency;  ///< added to each copy over a link
  std::chrono::nanoseconds jitter;   ///< each piece of work starts up to this much late
  std::uint64_t seed;
  std::vector<double> speeds;  ///< for each device, what the time that it is occupied is divided by
  bool copy;  ///< if not, copies take their time but move nothing, and memory costs no RAM
  bool poison;
  /// Holds, in decimal, how many bytes another process has of each device. Empty if none does.
  std::string taken_file;

  // Which optional groups the device has.
  bool timing;
  bool convert;
  bool strided;
  bool low_rank;
  bool decode;
  PeerMode peer;

  std::string fail_hook;  ///< empty if nothing is to fail
  std::uint64_t fail_call = 0;
  Failure fail_with;
  std::optional<std::uint32_t> fail_device;  ///< empty for each of them
  /// A device that hangs goes on once this file exists. Empty if it never does.
  std::string wake_file;
  std::string report_file;  ///< written at shutdown; empty for none
};

}  // namespace hoist::sim
