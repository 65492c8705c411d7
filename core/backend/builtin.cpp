#include "backend/builtin.hpp"

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "backend/abi_dtype.hpp"
#include "backend/memory.hpp"
#include "backend/stream.hpp"
#include "base/access.hpp"
#include "base/fail.hpp"

namespace hoist::backend {
namespace {

/// Checks the buffers of one call, and gathers them to be kept until it has run.
class Operands {
 public:
  Operands(const Device& device, std::string_view action) : device_(device), action_(action) {}

  [[nodiscard]] hoist_dtype dtype(DType dtype) const {
    if (const auto theirs = to_abi(dtype)) return *theirs;
    fail(ErrorCode::unsupported, "{}: cannot {} in {}", device_.id(), action_, name_of(dtype));
  }

  hoist_part part(std::string_view name, const Buffer& buffer) {
    const auto& memory = Access::memory(buffer);
    if (!memory) return {};
    if (&memory->device() != &device_) {
      fail(ErrorCode::invalid_argument, "{}: cannot {}: {} is on {}", device_.id(), action_, name,
           memory->device().id() == device_.id() ? "another runtime" : memory->device().id());
    }
    in_use_.push_back(memory);
    return {memory->at(Access::offset(buffer)), buffer.bytes()};
  }

  hoist_place matrix(std::string_view name, const Buffer& buffer, DType dtype, const Shape& shape) {
    if (const std::uint64_t bytes = bytes_of(dtype, shape); buffer.bytes() < bytes) {
      fail(ErrorCode::invalid_argument, "{}: cannot {}: {} has {} bytes, but {} {} needs {}",
           device_.id(), action_, name, buffer.bytes(), name_of(dtype), format_shape(shape), bytes);
    }
    return part(name, buffer).place;
  }

  template <class Hook, class Job>
  void queue(Stream& stream, Hook hook, const Job& job) {
    stream.queue(action_, hook, &job);
    stream.retain(std::move(in_use_));
  }

 private:
  const Device& device_;
  std::string_view action_;
  std::vector<std::shared_ptr<const void>> in_use_;
};

}  // namespace

void Stream::add_low_rank(const LowRankUpdate& update) {
  const auto& [dtype, weight, up, down, rows, columns, rank] = update;
  Operands operands(device(), "add an adapter");
  const hoist_low_rank raw{sizeof raw,
                           operands.dtype(dtype),
                           operands.matrix("the weight", weight, dtype, {rows, columns}),
                           operands.matrix("the up factor", up, DType::f32, {rows, rank}),
                           operands.matrix("the down factor", down, DType::f32, {rank, columns}),
                           rows,
                           columns,
                           rank};
  operands.queue(*this, device().groups().low_rank.low_rank_add, raw);
}

void Stream::decode(const Decoding& decoding) {
  const auto& [layout, dtype, to, data, scales, rows, columns] = decoding;
  Operands operands(device(), "decode a weight");
  const hoist_decoding raw{
      sizeof raw,
      operands.dtype(dtype),
      layout.c_str(),
      operands.matrix("the target", to, dtype, {rows, columns}),
      operands.part("the data", data),
      {operands.part("a scale", scales[0]), operands.part("a scale", scales[1])},
      rows,
      columns};
  operands.queue(*this, device().groups().decode.decode_run, raw);
}

}  // namespace hoist::backend
