#include "checkpoint/catalog.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "base/text.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

const TensorInfo* find_in_order(std::span<const TensorInfo> tensors, std::string_view name) {
  const auto found = std::ranges::partition_point(
      tensors, [name](const TensorInfo& tensor) { return natural_less(tensor.name, name); });
  return found != tensors.end() && found->name == name ? &*found : nullptr;
}

/// Calls `visit(source, skip, done, bytes)` for each stretch of a range that lies in one run.
template <class Visit>
void for_each_stretch(const std::vector<Location::Run>& runs, std::uint64_t skip,
                      std::uint64_t bytes, Visit visit) {
  auto run = std::ranges::upper_bound(runs, skip, {}, &Location::Run::end);
  for (std::uint64_t done = 0; done < bytes; ++run) {
    const std::uint64_t count = std::min(bytes, run->end - skip) - done;
    visit(*run->source, run->skip + (skip + done - run->begin), done, count);
    done += count;
  }
}

}  // namespace

void Location::read(std::uint64_t skip, std::span<std::byte> into, Caching caching) const {
  if (runs != nullptr) {
    for_each_stretch(*runs, skip, into.size(),
                     [&](const Location& source, auto from, auto done, auto bytes) {
                       source.read(from, into.subspan(done, bytes), caching);
                     });
  } else if (window.whole != nullptr) {
    window.read(skip, into, caching);
  } else if (file == nullptr) {
    std::copy_n(address + skip, into.size(), into.data());
  } else {
    file->read(offset + skip, into, caching);
  }
}

void Location::will_read(std::uint64_t skip, std::uint64_t bytes) const {
  if (runs != nullptr) {
    for_each_stretch(*runs, skip, bytes, [](const Location& source, auto from, auto, auto count) {
      source.will_read(from, count);
    });
  } else if (window.whole != nullptr && bytes > 0) {
    const std::uint64_t first = window.place_of(skip);
    window.whole->will_read(first, window.place_of(skip + bytes - 1) + 1 - first);
  } else if (file != nullptr) {
    file->file().read_ahead(offset + skip, bytes);
  }
}

Catalog::Catalog(Inventory inventory)
    : path_(std::move(inventory.path)),
      files_(std::move(inventory.files)),
      owner_(std::move(inventory.owner)),
      originals_(inventory.items.size()),
      metadata_(std::move(inventory.metadata)),
      warnings_(std::move(inventory.warnings)) {
  std::vector<Inventory::Item*> order;
  order.reserve(inventory.items.size());
  for (Inventory::Item& item : inventory.items) order.push_back(&item);
  std::ranges::sort(order, [](const auto* left, const auto* right) {
    return natural_less(left->tensor.name, right->tensor.name);
  });
  tensors_.reserve(order.size());
  locations_.reserve(order.size());
  for (Inventory::Item* item : order) {
    tensors_.push_back(std::move(item->tensor));
    locations_.push_back(item->location);
  }
  std::iota(originals_.begin(), originals_.end(), std::size_t{0});
  tie_by_address();
  add_aliases();
  markings_ = read_markings(*this, warnings_);
}

void Catalog::tie_by_address() {
  std::map<std::tuple<const std::byte*, DType, Shape>, std::size_t> firsts;
  for (std::size_t i = 0; i < locations_.size(); ++i) {
    const TensorInfo& tensor = tensors_[i];
    if (locations_[i].address == nullptr || tensor.bytes == 0) continue;
    originals_[i] =
        firsts.try_emplace({locations_[i].address, tensor.dtype, tensor.shape}, i).first->second;
  }
}

// safetensors' save_model drops all but one name of a tied weight, and notes each as a metadata
// key whose value is the name that it kept.
void Catalog::add_aliases() {
  std::vector<std::pair<std::string_view, std::size_t>> found;
  for (const auto& [alias, kept] : metadata_) {
    const TensorInfo* stored = find(kept);
    if (stored != nullptr && find(alias) == nullptr) found.emplace_back(alias, index_of(*stored));
  }
  std::ranges::sort(found, natural_less, [](const auto& pair) { return pair.first; });
  for (const auto& [alias, index] : found) {
    tensors_.emplace_back(TensorInfo(tensors_[index])).name = alias;
    originals_.push_back(originals_[index]);
  }
}

const TensorInfo* Catalog::find(std::string_view name) const noexcept {
  const TensorInfo* stored = find_in_order(tensors(), name);
  return stored != nullptr ? stored : find_in_order(aliases(), name);
}

const TensorInfo& Catalog::own(const TensorInfo& tensor) const {
  const std::less<> before;
  if (!before(&tensor, tensors_.data()) && before(&tensor, tensors_.data() + tensors_.size())) {
    return tensors_[index_of(tensor)];
  }
  if (const TensorInfo* found = find(tensor.name)) return *found;
  fail_to_find(path_, "has no tensor {}", quote(tensor.name));
}

std::size_t Catalog::index_of(const TensorInfo& tensor) const noexcept {
  return static_cast<std::size_t>(&tensor - tensors_.data());
}

const TensorInfo& Catalog::original_of(const TensorInfo& tensor) const noexcept {
  return tensors_[originals_[index_of(tensor)]];
}

const TensorInfo& Catalog::stored_as(const TensorInfo& tensor) const noexcept {
  const std::size_t index = index_of(tensor);
  return tensors_[index < locations_.size() ? index : originals_[index]];
}

const Location& Catalog::locate(const TensorInfo& tensor) const noexcept {
  return locations_[originals_[index_of(tensor)]];
}

}  // namespace hoist::checkpoint
