#include "ops/module_cache.hpp"

#include <span>

#include "base/file_identity.hpp"

namespace hoist::ops {

KnownImage::KnownImage(KernelImage given)
    : image(std::move(given)),
      digest(std::to_string(static_cast<int>(image.format)) + ':' + sha256_of_text(image.bytes)) {}

std::shared_ptr<const backend::Module> ModuleCache::load(const backend::Device& device,
                                                         const KnownImage& image) {
  const auto owner = device.shared_from_this();
  std::unique_lock finding(mutex_);
  Entry& entry = entries_[{owner, image.digest}];
  finding.unlock();

  const std::lock_guard lock(entry.mutex);
  if (entry.refusal) throw Error(*entry.refusal);
  if (entry.loaded) return entry.loaded;
  try {
    const auto& [format, bytes] = image.image;
    entry.loaded =
        std::make_shared<backend::Module>(owner, format, std::as_bytes(std::span(bytes)));
  } catch (const Error& error) {
    if (error.is_bad_input()) entry.refusal = error;
    throw;
  }
  ++loaded_;
  return entry.loaded;
}

}  // namespace hoist::ops
