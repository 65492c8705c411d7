#include "hoist/checkpoint.hpp"

#include <utility>

#include "checkpoint/catalog.hpp"
#include "checkpoint/in_memory.hpp"
#include "checkpoint/joined.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/open.hpp"

namespace hoist {

using checkpoint::Catalog;

Checkpoint::Checkpoint(Catalog catalog)
    : catalog_(std::make_shared<const Catalog>(std::move(catalog))) {}

Checkpoint Checkpoint::open(const std::filesystem::path& path) {
  try {
    return Checkpoint(Catalog(checkpoint::open_files(path)));
  } catch (const Error& error) {
    // A read that fails this early is the input's fault, not a failure while running.
    if (error.code() == ErrorCode::io) throw Error(ErrorCode::bad_file, error.what());
    throw;
  }
}

Checkpoint Checkpoint::from_memory(std::vector<MemoryTensor> tensors,
                                   std::shared_ptr<const void> owner, Metadata metadata) {
  checkpoint::Inventory inventory = checkpoint::borrow(std::move(tensors));
  inventory.owner = std::move(owner);
  inventory.metadata = std::move(metadata);
  return Checkpoint(Catalog(std::move(inventory)));
}

Checkpoint Checkpoint::load(unsigned threads, const OnProgress& on_progress) const {
  return Checkpoint(Catalog(checkpoint::read_all(*catalog_, threads, on_progress)));
}

Checkpoint Checkpoint::with_joined(const std::vector<JoinedTensor>& tensors) const {
  return Checkpoint(Catalog(checkpoint::join(catalog_, tensors)));
}

const std::filesystem::path& Checkpoint::path() const noexcept { return catalog_->path(); }

std::span<const std::filesystem::path> Checkpoint::files() const noexcept {
  return catalog_->files();
}

std::span<const TensorInfo> Checkpoint::tensors() const noexcept { return catalog_->tensors(); }

const TensorInfo* Checkpoint::find(std::string_view name) const noexcept {
  return catalog_->find(name);
}

const Metadata& Checkpoint::metadata() const noexcept { return catalog_->metadata(); }

std::span<const std::string> Checkpoint::warnings() const noexcept { return catalog_->warnings(); }

const TensorInfo& Checkpoint::original_of(const TensorInfo& tensor) const {
  return catalog_->original_of(catalog_->own(tensor));
}

TensorRole Checkpoint::role_of(const TensorInfo& tensor) const {
  const auto& roles = catalog_->markings().roles;
  const auto found = roles.find(&catalog_->own(tensor));
  return found == roles.end() ? TensorRole::weight : found->second;
}

const Quantization* Checkpoint::quantization_of(const TensorInfo& tensor) const {
  const auto& weights = catalog_->markings().weights;
  const auto found = weights.find(&catalog_->stored_as(catalog_->own(tensor)));
  if (found == weights.end()) return nullptr;
  if (!found->second.fault.empty()) checkpoint::refuse(path(), "{}", found->second.fault);
  return &found->second.quantization;
}

void Checkpoint::read(const TensorInfo& tensor, std::uint64_t offset, std::span<std::byte> into,
                      Caching caching) const {
  const TensorInfo& own = catalog_->own(tensor);
  if (offset > own.bytes || into.size() > own.bytes - offset) {
    throw Error(ErrorCode::invalid_argument,
                checkpoint::about(
                    path(), fmt::format("cannot read {} bytes at {} of tensor {}, which has {}",
                                        into.size(), offset, quote(own.name), own.bytes)));
  }
  catalog_->locate(own).read(offset, into, caching);
}

void Checkpoint::will_read(const TensorInfo& tensor) const {
  const TensorInfo& own = catalog_->own(tensor);
  catalog_->locate(own).will_read(0, own.bytes);
}

const std::byte* Checkpoint::address_of(const TensorInfo& tensor) const {
  return catalog_->locate(catalog_->own(tensor)).address;
}

}  // namespace hoist
