#include "checkpoint/safetensors_writer.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "checkpoint/json.hpp"
#include "checkpoint/limits.hpp"
#include "checkpoint/message.hpp"
#include "checkpoint/safetensors.hpp"

namespace hoist::checkpoint {
namespace {

constexpr std::size_t widest_element = 8;

[[noreturn]] void cannot_write(const std::filesystem::path& path, const std::string& why) {
  throw Error(ErrorCode::unsupported, about(path, "cannot be written: " + why));
}

std::string metadata_member(const Metadata& metadata) {
  std::string members;
  for (const auto& [key, value] : metadata) {
    members.append(members.empty() ? "" : ",").append(json_quoted(key) + ':' + json_quoted(value));
  }
  return fmt::format(R"("{}":{{{}}})", safetensors_metadata_key, members);
}

std::string tensor_member(const TensorInfo& tensor, std::uint64_t offset) {
  return fmt::format(R"({}:{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})",
                     json_quoted(tensor.name), safetensors_name_of(tensor.dtype),
                     format_shape(tensor.shape), offset, offset + tensor.bytes);
}

std::string with_length(std::string json) {
  json.append((widest_element - json.size() % widest_element) % widest_element, ' ');
  std::string length;
  for (std::size_t i = 0; i < safetensors_length_bytes; ++i) {
    length += static_cast<char>(json.size() >> (8 * i));
  }
  return length + json;
}

}  // namespace

SafetensorsWriter::Outline SafetensorsWriter::outline_of(const std::filesystem::path& path,
                                                         std::vector<TensorInfo> tensors,
                                                         const Metadata& metadata) {
  if (tensors.size() > max_tensors) {
    cannot_write(path, fmt::format("it would have more than the limit of {} tensors", max_tensors));
  }
  // The format allows no gaps, so only putting the widest first aligns every tensor.
  std::ranges::sort(tensors, [](const TensorInfo& left, const TensorInfo& right) {
    if (bits_of(left.dtype) == bits_of(right.dtype)) return natural_less(left.name, right.name);
    return bits_of(left.dtype) > bits_of(right.dtype);
  });
  Outline outline;
  std::string members = metadata.empty() ? "" : metadata_member(metadata);
  for (const TensorInfo& tensor : tensors) {
    if (tensor.name == safetensors_metadata_key || !is_utf8(tensor.name)) {
      cannot_write(path, "safetensors cannot name a tensor " + quote(tensor.name));
    }
    if (!outline.offsets.emplace(tensor.name, outline.data_bytes).second) {
      cannot_write(path, "it would have two tensors named " + quote(tensor.name));
    }
    members.append(members.empty() ? "" : ",").append(tensor_member(tensor, outline.data_bytes));
    outline.data_bytes += tensor.bytes;
  }
  outline.header = with_length('{' + members + '}');
  if (const std::size_t length = outline.header.size() - safetensors_length_bytes;
      length > max_header_bytes) {
    cannot_write(path, fmt::format("its header would take {} bytes, over the limit of {}", length,
                                   max_header_bytes));
  }
  return outline;
}

SafetensorsWriter::SafetensorsWriter(const std::filesystem::path& path,
                                     std::vector<TensorInfo> tensors, const Metadata& metadata)
    : outline_(outline_of(path, std::move(tensors), metadata)), file_(path, file_bytes()) {
  file_.write(0, std::as_bytes(std::span(outline_.header)));
}

void SafetensorsWriter::write(const std::string& tensor, std::uint64_t offset,
                              std::span<const std::byte> bytes) {
  file_.write(outline_.header.size() + outline_.offsets.at(tensor) + offset, bytes);
  written_ += bytes.size();
}

}  // namespace hoist::checkpoint
