// How data gets from one place to another, and what that costs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "hoist/device.hpp"
#include "hoist/dtype.hpp"
#include "hoist/export.hpp"
#include "hoist/operation.hpp"
#include "hoist/units.hpp"
#include "hoist/view.hpp"

namespace hoist {

enum class Strategy : std::uint8_t {
  none,    ///< nothing has to move
  direct,  ///< one device, or the host, does all of it
  peer,    ///< one device reads the other's memory
  staged,  ///< chunks pass through host memory of Hoist's own
};

/// The enumerator's own name.
HOIST_API std::string_view name_of(Strategy strategy) noexcept;

enum class HostMemory : std::uint8_t { pageable, pinned };

/// One end of a route, for asking about a copy whose memory does not exist yet.
struct Place {
  std::variant<HostMemory, Device, std::filesystem::path> where;
  DType dtype = DType::u8;
};

struct Route {
  /// What each chunk goes through. Different chunks are at different legs at once.
  struct Leg {
    std::string name;  ///< "sim:0 to host", "convert on the host"
    std::uint64_t bytes = 0;
    Seconds latency{};
    double bandwidth = 0;      ///< bytes a second; of one thread, on the host
    bool is_measured = false;  ///< else the figures are a guess
  };

  Strategy strategy = Strategy::none;
  std::string reason;
  Seconds predicted{};
  std::uint64_t chunks = 0;
  std::vector<Leg> legs{};
};

/// What Runtime::bring should make of a tensor.
struct Destination {
  Device device;
  std::optional<DType> dtype{};  ///< by default, the one it has
  bool copy = false;             ///< into new memory, even if it is there already
};

struct Arrival {
  TensorView view;
  Operation ready;
};

}  // namespace hoist
