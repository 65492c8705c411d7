// Whether all ranks hold the same checkpoint, without any of them reading all of it.
#include <zlib.h>

#include <algorithm>
#include <array>
#include <span>
#include <sstream>

#include "hoist/text.hpp"
#include "refuse.hpp"
#include "state.hpp"

namespace hoist::mpi {
namespace {

constexpr std::uint64_t sample_bytes = 256;

uLong add_to(uLong crc, std::span<const std::byte> bytes) {
  return bytes.empty() ? crc
                       : crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

/// Of its start, middle and end.
uLong sample(const Checkpoint& checkpoint, const TensorInfo& tensor) {
  std::array<std::byte, sample_bytes> room{};
  const std::span bytes = std::span(room).first(std::min(sample_bytes, tensor.bytes));
  const std::uint64_t last = tensor.bytes - bytes.size();
  uLong crc = 0;
  for (const std::uint64_t offset : {std::uint64_t{0}, last / 2, last}) {
    checkpoint.read(tensor, offset, bytes);
    crc = add_to(crc, bytes);
  }
  return crc;
}

/// A line for each tensor.
std::string list_tensors(const Checkpoint& checkpoint) {
  std::string lines;
  for (const TensorInfo& tensor : checkpoint.tensors()) {
    lines +=
        fmt::format("\"{}\" as {} {} with sample {:08x}\n", printable(tensor.name),
                    name_of(tensor.dtype), format_shape(tensor.shape), sample(checkpoint, tensor));
  }
  return lines;
}

void require_equal_lists(const Checkpoint& checkpoint, const std::string& mine,
                         const std::string& first) {
  std::istringstream own(mine);
  std::istringstream other(first);
  const auto next = [](std::istringstream& list) {
    std::string line;
    return std::getline(list, line) ? line : "no more tensors";
  };
  while (own || other) {
    if (const std::string here = next(own), there = next(other); here != there) {
      refuse(ErrorCode::bad_file,
             "{}: is not the checkpoint of rank 0: it has {}, where that has {}",
             printable(checkpoint.path().string()), here, there);
    }
  }
}

}  // namespace

void Job::require_same(const Checkpoint& checkpoint) const {
  const std::string mine = list_tensors(checkpoint);
  const std::string first = exchange(rank() == 0 ? mine : "").front();
  try {
    require_equal_lists(checkpoint, mine, first);
  } catch (...) {
    state_->mailbox->fail(std::current_exception());
  }
  // No rank goes on before all have compared.
  [[maybe_unused]] const std::vector<std::string> nothing = exchange("");
}

}  // namespace hoist::mpi
