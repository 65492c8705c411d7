#include "checkpoint/joined.hpp"

#include <deque>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "base/fail.hpp"
#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

/// What the locations of a joined catalog point into.
struct Joints {
  std::shared_ptr<const Catalog> base;
  std::deque<std::vector<Location::Run>> runs{};
};

const TensorInfo& source_of(const Catalog& base, const JoinedTensor& joined,
                            const JoinedTensor::Piece& piece) {
  const TensorInfo& source = base.own({.name = piece.tensor, .shape = {}});
  if (block_of(source.dtype).elements > 1 ||
      base.markings().weights.contains(&base.stored_as(source))) {
    fail(ErrorCode::unsupported, "{} cannot be joined from {}, which is quantized",
         quote(joined.name), quote(source.name));
  }
  const std::uint64_t elements = elements_of(source.shape);
  if (piece.first > elements || piece.count > elements - piece.first) {
    fail(ErrorCode::invalid_argument, "{} takes {} from element {} of {}, which has {}",
         quote(joined.name), counted(piece.count, "element"), piece.first, quote(source.name),
         elements);
  }
  return source;
}

TensorInfo lay_end_to_end(const Catalog& base, const JoinedTensor& joined,
                          std::vector<Location::Run>& runs) {
  TensorInfo whole{joined.name, DType::f32, joined.shape};
  runs.reserve(joined.pieces.size());
  for (const JoinedTensor::Piece& piece : joined.pieces) {
    const TensorInfo& source = source_of(base, joined, piece);
    if (!runs.empty() && source.dtype != whole.dtype) {
      fail(ErrorCode::invalid_argument, "{} cannot be joined from both {} and {}",
           quote(joined.name), name_of(whole.dtype), name_of(source.dtype));
    }
    whole.dtype = source.dtype;
    const std::uint64_t width = block_of(source.dtype).bytes;
    const std::uint64_t begin = std::exchange(whole.bytes, whole.bytes + piece.count * width);
    runs.push_back({&base.locate(source), piece.first * width, begin, whole.bytes});
  }
  if (whole.bytes != bytes_of(whole.dtype, whole.shape)) {
    fail(ErrorCode::invalid_argument, "{} is {}, but its pieces have {}", quote(joined.name),
         format_shape(whole.shape), counted(whole.bytes / block_of(whole.dtype).bytes, "element"));
  }
  return whole;
}

}  // namespace

Inventory join(std::shared_ptr<const Catalog> base, const std::vector<JoinedTensor>& tensors) {
  const auto joints = std::make_shared<Joints>(Joints{std::move(base)});
  const Catalog& catalog = *joints->base;
  Inventory inventory{.path = catalog.path(),
                      .files = {catalog.files().begin(), catalog.files().end()},
                      .owner = joints,
                      .metadata = catalog.metadata()};
  inventory.items.reserve(catalog.tensors().size() + tensors.size());
  for (const TensorInfo& tensor : catalog.tensors()) {
    inventory.items.push_back({tensor, catalog.locate(tensor)});
  }

  std::unordered_set<std::string_view> names;
  for (const JoinedTensor& joined : tensors) {
    if (catalog.find(joined.name) != nullptr || !names.insert(joined.name).second) {
      fail(ErrorCode::invalid_argument, "there is a tensor {} already", quote(joined.name));
    }
    std::vector<Location::Run>& runs = joints->runs.emplace_back();
    inventory.items.push_back({lay_end_to_end(catalog, joined, runs), {.runs = &runs}});
  }
  return inventory;
}

}  // namespace hoist::checkpoint
