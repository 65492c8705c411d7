#include "webgpu/builtin.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "common/convert_math.h"
#include "webgpu/memory.hpp"

namespace hoist::embedded {
extern const std::string_view builtin_wgsl;
}

namespace hoist::webgpu {
namespace {

// The bytes of one launch, on either side. WebGPU promises bindings of 128 MiB, and 65535 groups.
constexpr std::uint64_t piece_bytes = 16 << 20;
constexpr std::uint32_t group_size = 128;

hoist_place operator+(hoist_place place, std::uint64_t bytes) {
  return {place.memory, place.offset + bytes};
}

}  // namespace

/// As in builtin.wgsl.
struct Builtins::Job {
  std::uint32_t bytes = 0;
  std::uint32_t operand = 0;
  std::uint32_t to_dtype = 0;
  std::uint32_t from_dtype = 0;
  std::uint32_t to_start = 0;
  std::uint32_t from_start = 0;
};

Kernel& Builtins::find(const char* name) {
  const auto held = gpu_.lock();
  if (!module_) module_.emplace(gpu_, embedded::builtin_wgsl);
  return module_->find(name);
}

void Builtins::launch(const char* name, hoist_place to, hoist_place from, Job job) {
  job.to_start = static_cast<std::uint32_t>(to.offset % gpu_.card.info.alignment);
  job.from_start = static_cast<std::uint32_t>(from.offset % gpu_.card.info.alignment);
  const std::array<hoist_argument, 3> arguments{
      {{{to.memory, to.offset - job.to_start}, nullptr, 0},
       {{from.memory, from.offset - job.from_start}, nullptr, 0},
       {{}, &job, sizeof job}}};
  const std::uint32_t words = (job.to_start % 4 + job.bytes + 3) / 4;
  find(name).launch({.struct_size = sizeof(hoist_launch),
                     .groups = {(words + group_size - 1) / group_size, 1, 1},
                     .group_size = {group_size, 1, 1},
                     .shared_bytes = 0,
                     .argument_count = arguments.size(),
                     .arguments = arguments.data()});
}

void Builtins::patch(hoist_place to, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  Job job{.bytes = static_cast<std::uint32_t>(bytes.size())};
  std::memcpy(&job.operand, bytes.data(), bytes.size());
  launch("patch_word", to, to, job);
}

void Builtins::move(hoist_place to, hoist_place from, std::uint64_t bytes) {
  for (std::uint64_t done = 0; done < bytes; done += piece_bytes) {
    launch("move_bytes", to + done, from + done,
           {.bytes = static_cast<std::uint32_t>(std::min(bytes - done, piece_bytes))});
  }
}

void Builtins::prepare_conversion(hoist_dtype to, hoist_dtype from) {
  if (std::max(to, from) > HOIST_DTYPE_F8_E5M2) {
    throw plugin::Error(HOIST_UNSUPPORTED, "the device converts among f32, f16, bf16 and fp8 only");
  }
  find("convert");
}

void Builtins::convert(const hoist_conversion& conversion) {
  prepare_conversion(conversion.to_dtype, conversion.from_dtype);
  const std::uint64_t to_bytes = hoist_element_bytes(conversion.to_dtype);
  const std::uint64_t from_bytes = hoist_element_bytes(conversion.from_dtype);
  const std::uint64_t piece = piece_bytes / std::max(to_bytes, from_bytes);
  for (std::uint64_t done = 0; done < conversion.count; done += piece) {
    const std::uint64_t count = std::min(conversion.count - done, piece);
    launch("convert", conversion.to + done * to_bytes, conversion.from + done * from_bytes,
           {.bytes = static_cast<std::uint32_t>(count * to_bytes),
            .operand = std::bit_cast<std::uint32_t>(conversion.scale),
            .to_dtype = conversion.to_dtype,
            .from_dtype = conversion.from_dtype});
  }
}

}  // namespace hoist::webgpu
