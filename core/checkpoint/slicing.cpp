#include "checkpoint/slicing.hpp"

#include <algorithm>
#include <vector>

#include "base/access.hpp"
#include "checkpoint/catalog.hpp"
#include "hoist/units.hpp"

namespace hoist::checkpoint {
namespace {

/// One run of memory keeps an address, so that it can be pinned where it lies.
Location narrowed(const Location& whole, std::uint64_t whole_bytes, const PartSlice& slice) {
  const auto& [part, runs, offset] = slice;
  if (runs == 1 && whole.address != nullptr) return {.address = whole.address + offset};
  return {.window = {&whole, offset, part.bytes / runs, whole_bytes / runs}};
}

}  // namespace

// A read for each short run would cost more than reading the gaps too, so a file's come in blocks.
void Location::Window::read(std::uint64_t first, std::span<std::byte> into, Caching caching) const {
  const std::uint64_t runs_at_once = whole->address != nullptr ? 1 : mib / pitch;
  std::vector<std::byte> block;
  while (!into.empty()) {
    const std::uint64_t begin = place_of(first);
    const std::uint64_t count = std::min<std::uint64_t>(
        into.size(), std::max<std::uint64_t>(runs_at_once, 1) * run - first % run);
    const std::uint64_t extent = place_of(first + count - 1) + 1 - begin;
    if (extent == count) {
      whole->read(begin, into.first(count), caching);
    } else {
      block.resize(extent);
      whole->read(begin, block, caching);
      for (std::uint64_t done = 0; done < count;) {
        const std::uint64_t bytes = std::min(count - done, run - (first + done) % run);
        std::copy_n(&block[place_of(first + done) - begin], bytes, &into[done]);
        done += bytes;
      }
    }
    first += count;
    into = into.subspan(count);
  }
}

Catalog::Catalog(const std::shared_ptr<const Catalog>& whole, const Slices& slices)
    : path_(whole->path_),
      files_(whole->files_),
      owner_(whole),
      tensors_(whole->tensors_),
      locations_(whole->locations_),
      originals_(whole->originals_),
      metadata_(whole->metadata_) {
  const auto slice_of = [&](const TensorInfo& tensor) {
    const auto found = slices.find(&whole->original_of(tensor));
    return found == slices.end() ? nullptr : &found->second;
  };
  for (std::size_t i = 0; i < tensors_.size(); ++i) {
    const TensorSlice* slice = slice_of(whole->tensors_[i]);
    if (slice == nullptr) continue;
    const PartInfo& part = slice->stored.part;
    if (i < locations_.size() && part.bytes > 0) {
      locations_[i] = narrowed(whole->locations_[i], tensors_[i].bytes, slice->stored);
    }
    tensors_[i].shape = part.shape;
    tensors_[i].bytes = part.bytes;
  }

  const auto twin = [&](const TensorInfo* tensor) { return &tensors_[whole->index_of(*tensor)]; };
  for (const auto& [tensor, role] : whole->markings_.roles) markings_.roles[twin(tensor)] = role;
  for (const auto& [tensor, marked] : whole->markings_.weights) {
    Quantization& quantization = (markings_.weights[twin(tensor)] = marked).quantization;
    for (auto& [suffix, companion] : quantization.companions) companion = twin(companion);
    if (const TensorSlice* slice = slice_of(*tensor)) quantization.shape = slice->decoded;
  }
}

Checkpoint sliced(const Checkpoint& whole, const Slices& slices) {
  return Access::make<Checkpoint>(Catalog(Access::catalog(whole), slices));
}

}  // namespace hoist::checkpoint
