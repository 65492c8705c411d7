#include "hoist/checkpoint.hpp"

#include <utility>

#include "checkpoint/catalog.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/open.hpp"

namespace hoist {

Checkpoint::Checkpoint(std::shared_ptr<const checkpoint::Catalog> catalog) noexcept
    : catalog_(std::move(catalog)) {}

Checkpoint Checkpoint::open(const std::filesystem::path& path) {
  try {
    return Checkpoint(std::make_shared<const checkpoint::Catalog>(checkpoint::open_catalog(path)));
  } catch (const Error& error) {
    // A read that fails this early is the input's fault, not a failure while running.
    if (error.code() == ErrorCode::io) throw Error(ErrorCode::bad_file, error.what());
    throw;
  }
}

const std::filesystem::path& Checkpoint::path() const noexcept { return catalog_->path(); }

std::span<const TensorInfo> Checkpoint::tensors() const noexcept { return catalog_->tensors(); }

const TensorInfo* Checkpoint::find(std::string_view name) const noexcept {
  return catalog_->find(name);
}

std::span<const std::string> Checkpoint::warnings() const noexcept { return catalog_->warnings(); }

void Checkpoint::read(const TensorInfo& tensor, std::uint64_t offset,
                      std::span<std::byte> into) const {
  using checkpoint::about;
  // Going by the name lets a caller pass a copy, and trusts none of its figures.
  const TensorInfo* stored = find(tensor.name);
  if (stored == nullptr) {
    throw Error(ErrorCode::not_found, about(path(), "has no tensor " + quote(tensor.name)));
  }
  if (offset > stored->bytes || into.size() > stored->bytes - offset) {
    throw Error(
        ErrorCode::invalid_argument,
        about(path(), fmt::format("cannot read {} bytes at {} of tensor {}, which has {}",
                                  into.size(), offset, quote(stored->name), stored->bytes)));
  }
  const auto [file, start] = catalog_->locate(*stored);
  file->read(start + offset, into);
}

}  // namespace hoist
