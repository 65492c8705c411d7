#include "checkpoint/contents.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "checkpoint/message.hpp"

namespace hoist::checkpoint {
namespace {

std::uint64_t end_of(const Entry& entry) { return entry.offset + entry.tensor.bytes; }

void check_names(const File& file, const std::vector<Entry>& entries) {
  std::unordered_set<std::string_view> names(entries.size());
  for (const Entry& entry : entries) {
    if (!names.insert(entry.tensor.name).second) {
      refuse(file.path(), "tensor {} is listed twice", quote(entry.tensor.name));
    }
  }
}

void check_overlap(const File& file, const std::vector<Entry>& by_offset) {
  const Entry* previous = nullptr;
  for (const Entry& entry : by_offset) {
    if (entry.tensor.bytes == 0) continue;
    if (previous != nullptr && entry.offset < end_of(*previous)) {
      refuse(file.path(), "tensors {} and {} overlap by {}", quote(previous->tensor.name),
             quote(entry.tensor.name),
             counted(std::min(end_of(*previous), end_of(entry)) - entry.offset, "byte"));
    }
    previous = &entry;
  }
}

}  // namespace

std::uint64_t stored_bytes(const std::filesystem::path& path, std::string_view name, DType dtype,
                           const Shape& shape) {
  try {
    return bytes_of(dtype, shape);
  } catch (const Error& error) {
    refuse(path, "tensor {} is {}", quote(name), error.what());
  }
}

void refuse_cut_header(const File& file, std::uint64_t header_end) {
  refuse(file.path(),
         "is cut short by at least {}: its header alone takes {} bytes but it has {}; download or "
         "copy it again",
         counted(header_end - file.size(), "byte"), header_end, file.size());
}

void check_contents(const File& file, std::uint64_t data_start, std::uint64_t alignment,
                    Contents& contents) {
  check_names(file, contents.entries);
  std::ranges::sort(contents.entries, {}, &Entry::offset);
  check_overlap(file, contents.entries);

  std::uint64_t end = data_start;
  std::uint64_t unused = 0;
  const auto gap_before = [&](std::uint64_t offset) {
    return offset >= end && offset - end >= alignment ? offset - end : 0;
  };
  for (const Entry& entry : contents.entries) {
    unused += gap_before(entry.offset);
    end = std::max(end, end_of(entry));
  }
  if (end > file.size()) {
    refuse(file.path(),
           "is cut short by {}: its header describes {} bytes but it has {}; download or copy it "
           "again",
           counted(end - file.size(), "byte"), end, file.size());
  }
  const auto warn_of = [&](std::uint64_t bytes, std::string_view noun, std::string_view where) {
    if (bytes == 0) return;
    contents.warnings.push_back(
        about(file.path(), fmt::format("ignoring {} {}", counted(bytes, noun), where)));
  };
  warn_of(unused, "unused byte", "between tensors");
  warn_of(gap_before(file.size()), "trailing byte", "after the last tensor");
}

}  // namespace hoist::checkpoint
