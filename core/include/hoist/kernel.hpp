// The application's own device code, for devices with Capabilities::kernels.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "hoist/buffer.hpp"
#include "hoist/error.hpp"
#include "hoist/export.hpp"

namespace hoist {

namespace backend {
class Module;
struct Kernel;
}  // namespace backend

/// The values match plugin.h.
enum class ImageFormat : std::uint8_t {
  ptx = 1,
  cubin = 2,
  amd_code_object = 3,
  hip_source = 4,
  spirv = 5,
  opencl_c = 6,
  wgsl = 7,
};

/// A function of a module, which it keeps loaded.
class Kernel {
  friend struct Access;
  explicit Kernel(std::shared_ptr<const backend::Kernel> kernel) noexcept
      : kernel_(std::move(kernel)) {}
  std::shared_ptr<const backend::Kernel> kernel_;
};

class HOIST_API Module {
 public:
  /// Throws ErrorCode::invalid_argument if there is none of that name.
  [[nodiscard]] Kernel kernel(const std::string& name) const;

 private:
  friend struct Access;
  explicit Module(std::shared_ptr<const backend::Module> loaded) noexcept
      : module_(std::move(loaded)) {}
  std::shared_ptr<const backend::Module> module_;
};

struct LaunchShape {
  std::array<std::uint32_t, 3> groups{1, 1, 1};      ///< how many work groups (blocks)
  std::array<std::uint32_t, 3> group_size{1, 1, 1};  ///< how many items (threads) in each
  std::uint32_t shared_bytes = 0;                    ///< dynamic shared memory for each group
};

/// A buffer, or a value of exactly the type that the kernel declares.
struct Argument {
  Argument(Buffer memory) : buffer(std::move(memory)) {}

  template <class Value>
    requires std::is_trivially_copyable_v<Value>
  Argument(const Value& passed)
      : value(reinterpret_cast<const std::byte*>(&passed),
              reinterpret_cast<const std::byte*>(&passed + 1)) {}

  /// The value, for a kernel that is a host function. Throws ErrorCode::invalid_argument if it has
  /// another size.
  template <class Value>
    requires std::is_trivially_copyable_v<Value>
  [[nodiscard]] Value as() const {
    if (value.size() != sizeof(Value)) {
      throw Error(ErrorCode::invalid_argument, "the argument is a value of " +
                                                   std::to_string(value.size()) + " bytes, not " +
                                                   std::to_string(sizeof(Value)));
    }
    Value read{};
    std::memcpy(&read, value.data(), sizeof read);
    return read;
  }

  Buffer buffer;
  std::vector<std::byte> value;  ///< empty for a buffer
};

}  // namespace hoist
