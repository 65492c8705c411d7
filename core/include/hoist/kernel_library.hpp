// The application's kernels by name: built once for each device, and tuned as they are used.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hoist/export.hpp"
#include "hoist/kernel.hpp"
#include "hoist/stream.hpp"

namespace hoist {

namespace ops {
class NamedKernels;
}

struct Extent {
  std::uint64_t x = 1;
  std::uint64_t y = 1;
  std::uint64_t z = 1;

  bool operator==(const Extent&) const = default;
};

/// One way to cover a problem. An axis gets size / (group_size × per_item) groups, rounded up, so
/// the kernel checks its bounds.
struct Tiling {
  Extent group_size{};
  Extent per_item{};               ///< how many elements each item (thread) takes on
  std::uint32_t shared_bytes = 0;  ///< dynamic shared memory for each group

  bool operator==(const Tiling&) const = default;
};

struct KernelImage {
  ImageFormat format = ImageFormat::opencl_c;
  std::string bytes{};
};

struct KernelDefinition {
  using HostFunction = std::function<void(const Extent& size, const std::vector<Argument>&)>;

  std::string name;  ///< of the function in each image
  /// A device takes the first that it can load. Kernels with equal images share one module.
  std::vector<KernelImage> images{};
  /// The candidates, which must all give the same result. The first is the default, and any that a
  /// device refuses is passed over.
  std::vector<Tiling> tilings{};
  HostFunction on_host{};  ///< for devices whose kernels are host functions
};

struct KernelCall {
  std::string name;
  Extent size{};  ///< of the problem; nothing runs if it is empty
  std::vector<Argument> arguments{};
};

struct KernelStats {
  std::uint64_t modules = 0;  ///< how many have been loaded, on all devices
  std::uint64_t trials = 0;   ///< how many launches have been timed
};

/// From Runtime::kernels. Copies name the same library, and any thread may use it.
///
/// A kernel is tuned for each model of device, and each size rounded up to powers of two. Winners
/// are kept in the user's cache folder until the kernel's images or tilings change. An unknown name
/// is ErrorCode::not_found, and a device that can load none of the images ErrorCode::unsupported.
class HOIST_API KernelLibrary {
 public:
  /// Throws ErrorCode::invalid_argument if the name is taken or the definition incomplete.
  void add(KernelDefinition definition) const;

  /// Queues the kernel exactly once, and waits for nothing but its first build. Until there is a
  /// winner, the tilings take turns and are timed, if the device has Capabilities::timing.
  void launch(const Stream& stream, const KernelCall& call) const;

  /// Launches the call and waits for it, again and again until there is a winner, which it returns.
  /// So give it buffers whose contents may be spoilt. A host function has no tiling, and is not
  /// run.
  // NOLINTNEXTLINE(modernize-use-nodiscard): it is called for its effect
  std::optional<Tiling> tune(const Stream& stream, const KernelCall& call) const;

  /// Empty until there is one.
  [[nodiscard]] std::optional<Tiling> winner(const Stream& stream, std::string_view name,
                                             const Extent& size) const;
  [[nodiscard]] KernelStats stats() const;

 private:
  friend struct Access;
  explicit KernelLibrary(std::shared_ptr<ops::NamedKernels> state) noexcept
      : state_(std::move(state)) {}
  std::shared_ptr<ops::NamedKernels> state_;
};

}  // namespace hoist
