#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace hoist::mpi {

struct Allotment {
  std::size_t candidate = 0;  ///< its position among that rank's
  unsigned users = 1;         ///< the ranks that get this device

  bool operator==(const Allotment&) const = default;
};

/// For each rank, its devices, in its own order. Equal names are one device. Each goes to the rank
/// that has fewest, and then a rank without any joins the one with the fewest users.
std::vector<std::vector<Allotment>> allot(const std::vector<std::vector<std::string>>& candidates);

}  // namespace hoist::mpi
