// A double cannot run device code, so it runs a host function of the same name.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/queue.hpp"

namespace hoist::drivers {

/// One launch, as its kernel sees it.
class Launch {
 public:
  std::array<std::uint32_t, 3> groups{};
  std::array<std::uint32_t, 3> group_size{};
  std::vector<std::vector<std::byte>> arguments;

  [[nodiscard]] std::uint64_t items() const;

  template <class Value>
  [[nodiscard]] Value value(std::size_t index) const {
    Value read{};
    std::memcpy(&read, arguments.at(index).data(), sizeof read);
    return read;
  }

  /// Where the `bytes` at `offset` behind a pointer argument really are. The launch is refused if
  /// they are not all in one block, or not aligned.
  std::byte* buffer(std::size_t index, std::size_t bytes, std::size_t alignment, bool writes,
                    std::size_t offset = 0);

 private:
  friend struct Kernel;
  Command command_;
  bool valid_ = true;
};

struct Kernel {
  std::vector<std::size_t> parameters;  ///< the size of each
  /// Called when the launch is queued, to claim its buffers. Returns the work.
  std::function<std::function<void()>(Launch&)> bind;

  /// Empty, after recording a violation, if the arguments do not fit.
  [[nodiscard]] std::optional<Command> command(std::string_view call, Launch launch) const;
};

/// Null if unknown. The plugins' own kernels are built in, and so is the backend suite's:
/// conform_add(const u32* in, u32* out, u32 addend, u32 count).
const Kernel* find_kernel(std::string_view name);
/// Keeps the first definition of a name.
void define_kernel(const std::string& name, Kernel kernel);

}  // namespace hoist::drivers
