// What all layouts share: checks of arguments, and the division of work among threads.
#include "hoist/layout.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "hoist/error.hpp"
#include "tensor/float_environment.hpp"
#include "tensor/kernels.hpp"
#include "tensor/layouts/builtin.hpp"
#include "tensor/parallel.hpp"

namespace hoist {
namespace {

using std::to_string;
using tensor::refuse;

/// Elements that are widened at a time for encoding, so that they stay in the cache.
constexpr std::uint64_t encoding_tile = 1 << 13;

/// "8.9" as {8, 9}. Empty unless it is all dotted numbers.
std::vector<unsigned> version_of(std::string_view text) {
  std::vector<unsigned> numbers;
  const char* const end = text.data() + text.size();
  for (const char* next = text.data();; ++next) {
    const auto [stop, error] = std::from_chars(next, end, numbers.emplace_back());
    if (error != std::errc() || (stop != end && *stop != '.')) return {};
    if (stop == end) return numbers;
    next = stop;
  }
}

bool is_met(const Hardware& need, const DeviceInfo& device) {
  return (need.backend.empty() || need.backend == device.backend) &&
         (need.architecture.empty() ||
          version_of(device.architecture) >= version_of(need.architecture)) &&
         (!need.dtype || std::ranges::count(device.dtypes, *need.dtype) > 0);
}

std::string type_of(const PartInfo& part) {
  return std::string(name_of(part.dtype)) + " " + format_shape(part.shape);
}

template <class Byte>
std::vector<std::uint64_t> sizes_of(const std::vector<std::span<Byte>>& companions) {
  std::vector<std::uint64_t> sizes(companions.size());
  std::ranges::transform(companions, sizes.begin(), &std::span<Byte>::size);
  return sizes;
}

template <class Byte>
Granules granules_around(const Layout& layout, const BasicPackedRange<Byte>& range) {
  const Granules all = layout.granules(range.shape);
  if (range.first > all.count || range.count > all.count - range.first) {
    refuse(layout, format_shape(range.shape) + " has " + to_string(all.count) + " granules, not " +
                       to_string(range.count) + " from number " + to_string(range.first));
  }
  return all;
}

template <class Byte>
BasicPackedRange<Byte> part_of(BasicPackedRange<Byte> range, const Granules& granules,
                               std::uint64_t begin, std::uint64_t end) {
  range.first += begin;
  range.count = end - begin;
  range.data += begin * granules.bytes;
  return range;
}

}  // namespace

Layout::~Layout() = default;

bool Layout::has_fast_product(const DeviceInfo& device) const {
  return std::ranges::any_of(info_.fast_product,
                             [&](const Hardware& need) { return is_met(need, device); });
}

void Layout::validate(const Shape& shape, std::span<const PartInfo> stored) const {
  const std::vector<PartInfo> usual = parts(shape);
  for (const PartInfo& part : usual) {
    const auto found = std::ranges::find(stored, part.name, &PartInfo::name);
    if (found == stored.end()) refuse(*this, part.name + " is missing");
    if (!accepts(shape, part, *found)) {
      refuse(*this, part.name + " is " + type_of(*found) + ", but a tensor of " +
                        format_shape(shape) + " needs " + type_of(part));
    }
  }
  for (const PartInfo& part : stored) {
    if (part.name != input_scale_part &&
        std::ranges::count(usual, part.name, &PartInfo::name) == 0) {
      refuse(*this, "it has no part named " + part.name);
    }
    if (std::ranges::count(stored, part.name, &PartInfo::name) > 1) {
      refuse(*this, part.name + " is there twice");
    }
    if (part.bytes != bytes_of(part.dtype, part.shape)) {
      refuse(*this, part.name + " is " + type_of(part) + ", which does not take " +
                        to_string(part.bytes) + " bytes");
    }
  }
}

std::uint64_t Layout::block_along(const Shape& /*shape*/, std::size_t /*dimension*/) const {
  return 0;
}

PartSlice Layout::slice(const Shape& shape, const PartInfo& stored, std::size_t dimension,
                        Interval run) const {
  const std::uint64_t block = dimension < shape.size() ? block_along(shape, dimension) : 0;
  if (block == 0) {
    refuse(*this, format_shape(shape) + " cannot be cut in dimension " + to_string(dimension));
  }
  const std::uint64_t extent = shape[dimension];
  const auto is_cut = [&](std::uint64_t index) { return index == extent || index % block == 0; };
  if (run.first > extent || run.count > extent - run.first || !is_cut(run.first) ||
      !is_cut(run.first + run.count)) {
    refuse(*this, to_string(run.count) + " indices from " + to_string(run.first) + " on are not " +
                      "whole blocks of " + to_string(block) + " out of " + to_string(extent));
  }
  return stored.name == input_scale_part ? PartSlice{stored} : cut(shape, stored, dimension, run);
}

PartSlice Layout::cut(const Shape& /*shape*/, const PartInfo& stored, std::size_t /*dimension*/,
                      Interval /*run*/) const {
  refuse(*this, "it does not say how to cut " + stored.name);
}

void Layout::decode(const PackedRange& from, void* to, DType dtype,
                    const CodingOptions& options) const {
  if (dtype != DType::f32 && dtype != DType::f16 && dtype != DType::bf16) {
    refuse(*this, "it decodes to f32, f16 or bf16, not " + std::string(name_of(dtype)));
  }
  const Granules all = granules_around(*this, from);
  check_companions(from.shape, sizes_of(from.companions));
  const std::uint64_t decoded_bytes = all.elements * block_of(dtype).bytes;
  const CodingOptions each{
      .threads = 1,
      .simd = options.simd,
      .bypass_cache = options.bypass_cache || tensor::repays_bypass(from.count * decoded_bytes)};
  tensor::in_parallel(from.count, all.elements, options.threads,
                      [&](std::uint64_t begin, std::uint64_t end) {
                        unpack(part_of(from, all, begin, end),
                               static_cast<std::byte*>(to) + begin * decoded_bytes, dtype, each);
                        if (each.bypass_cache) tensor::finish_bypass();
                      });
}

void Layout::calibrate(const Shape& shape, float amax,
                       const std::vector<std::span<std::byte>>& companions) const {
  check_companions(shape, sizes_of(companions));
  if (info_.needs_amax && (!std::isfinite(amax) || amax < 0)) {
    refuse(*this, "only finite values can be quantized, and the largest is " + to_string(amax));
  }
  for (const std::span<std::byte> companion : companions) std::ranges::fill(companion, std::byte());
  const tensor::DefaultFloatEnvironment environment;
  set_scales(amax, companions);
}

void Layout::encode(const void* from, DType dtype, const MutablePackedRange& to,
                    const CodingOptions& options) const {
  if (!info_.encodes) {
    throw Error(ErrorCode::unsupported, name() + " can be decoded, but not encoded");
  }
  if (!is_castable(dtype)) refuse(*this, "it cannot encode " + std::string(name_of(dtype)));
  const Granules all = granules_around(*this, to);
  check_companions(to.shape, sizes_of(to.companions));
  const auto encode_some = [&](std::uint64_t begin, std::uint64_t end) {
    const std::uint64_t step =
        std::clamp<std::uint64_t>(encoding_tile / all.elements, 1, end - begin);
    std::vector<float> tile(step * all.elements);
    for (; begin < end; begin += step) {
      const MutablePackedRange range = part_of(to, all, begin, std::min(begin + step, end));
      const std::uint64_t count = range.count * all.elements;
      cast(static_cast<const std::byte*>(from) + begin * all.elements * block_of(dtype).bytes,
           dtype, tile.data(), DType::f32, count, {.threads = 1, .simd = options.simd});
      if (!std::isfinite(largest_magnitude(tile.data(), DType::f32, count))) {
        refuse(*this, "only finite values can be quantized, and there is an infinity or a NaN");
      }
      pack(tile.data(), range);
    }
  };
  tensor::in_parallel(to.count, all.elements, options.threads, encode_some);
}

bool Layout::accepts(const Shape& /*shape*/, const PartInfo& usual, const PartInfo& stored) const {
  // A single number comes as [], [1] or [1, 1].
  return stored.dtype == usual.dtype &&
         (stored.shape == usual.shape || (usual.shape.empty() && elements_of(stored.shape) == 1));
}

bool Layout::accepts_size(const Shape& /*shape*/, const PartInfo& usual,
                          std::uint64_t bytes) const {
  return bytes == usual.bytes;
}

void Layout::set_scales(float /*amax*/,
                        const std::vector<std::span<std::byte>>& /*companions*/) const {}

void Layout::pack(const float* /*from*/, const MutablePackedRange& /*to*/) const {
  throw Error(ErrorCode::unsupported, name() + " says that it encodes, but does not override pack");
}

void Layout::check_companions(const Shape& shape, const std::vector<std::uint64_t>& sizes) const {
  const std::vector<PartInfo> usual = parts(shape);
  if (sizes.size() + 1 != usual.size()) {
    refuse(*this, "its data has " + to_string(usual.size() - 1) + " companions, not " +
                      to_string(sizes.size()));
  }
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const PartInfo& part = usual[i + 1];
    if (!accepts_size(shape, part, sizes[i])) {
      refuse(*this, part.name + " has " + to_string(sizes[i]) + " bytes, but a tensor of " +
                        format_shape(shape) + " needs " + to_string(part.bytes));
    }
  }
}

}  // namespace hoist
