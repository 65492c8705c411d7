#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>

#include "backend/module.hpp"
#include "hoist/error.hpp"
#include "hoist/kernel_library.hpp"

namespace hoist::ops {

/// An image, and the digest by which it is known.
struct KnownImage {
  explicit KnownImage(KernelImage given);

  KernelImage image;
  std::string digest;
};

/// Builds each image once for each device. One build holds up only those who want that module.
class ModuleCache {
 public:
  /// A refusal is kept as well, since it would only come again, as slowly.
  std::shared_ptr<const backend::Module> load(const backend::Device& device,
                                              const KnownImage& image);
  [[nodiscard]] std::uint64_t loaded() const noexcept { return loaded_; }

 private:
  struct Entry {
    std::mutex mutex;  // guards the rest
    std::shared_ptr<const backend::Module> loaded;
    std::optional<Error> refusal;
  };

  std::mutex mutex_;  // guards which entries there are
  std::map<std::pair<std::shared_ptr<const backend::Device>, std::string>, Entry> entries_;
  std::atomic<std::uint64_t> loaded_{0};
};

}  // namespace hoist::ops
