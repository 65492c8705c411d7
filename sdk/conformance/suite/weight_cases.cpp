// Adapters and decoding, which must give the bits that the host would.
#include <array>
#include <cmath>
#include <cstring>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "backend/abi_dtype.hpp"
#include "hoist/cast.hpp"
#include "hoist/layout.hpp"
#include "session.hpp"

namespace hoist::conformance {
namespace {

constexpr std::array weight_dtypes{DType::f32, DType::f16, DType::bf16};

/// Puts operands on a device, each among other bytes, and reads results back.
class Workshop {
 public:
  explicit Workshop(Device& opened, std::uint32_t purpose = HOIST_STREAM_COMPUTE)
      : device(opened), stream(opened.create_stream(purpose)) {}

  struct Operand {
    Bytes image;  ///< of its whole block
    Bytes bytes;  ///< its own, within that
    Block block;

    [[nodiscard]] hoist_place place() const {
      return block.at(static_cast<std::uint64_t>(bytes.data() - image.data()));
    }
  };

  /// Arbitrary bytes, one element into their block. A result has a margin behind it too, and
  /// anything else ends with the block.
  Operand make(std::uint64_t bytes, std::uint64_t element_bytes, bool is_result = false) {
    const Bytes image = device.pageable(element_bytes + bytes + (is_result ? 16 : 0), ++seed_);
    return {image, image.subspan(element_bytes, bytes), device.allocate(image.size())};
  }

  /// Finite numbers of either sign, within 2^±4 of 2^exponent.
  std::vector<float> numbers(std::uint64_t count, int exponent) {
    std::vector<float> values(count);
    for (float& value : values) {
      const float fraction = std::uniform_real_distribution<float>(-1, 1)(random_);
      value = std::ldexp(fraction, exponent + static_cast<int>(random_() % 9) - 4);
    }
    return values;
  }

  hoist_part send(const Operand& operand) const {  // NOLINT(modernize-use-nodiscard)
    stream.upload(operand.block.at(), operand.image);
    return {operand.place(), operand.bytes.size()};
  }

  /// The block must hold the operand's image, but that any NaN will do for another.
  void expect(const Operand& result, DType dtype, std::string_view rule, const std::string& what) {
    const Bytes got = device.pageable(result.image.size());
    stream.download(got, result.block.at());
    stream.finish();
    const std::size_t width = block_of(dtype).bytes;
    const auto is_nan = [&](const std::uint8_t* element) {
      float value = 0;
      cast(element, dtype, &value, DType::f32, 1, {.threads = 1});
      return std::isnan(value);
    };
    for (std::size_t at = width; at < width + result.bytes.size(); at += width) {
      const std::uint8_t* expected = &result.image[at];
      if (std::memcmp(&got[at], expected, width) != 0 && is_nan(&got[at]) && is_nan(expected)) {
        std::memcpy(&got[at], expected, width);
      }
    }
    require_equal(got, result.image, rule, what + " in " + std::string(name_of(dtype)));
  }

  Device& device;
  const Stream stream;

 private:
  std::uint64_t seed_ = 0;
  std::minstd_rand random_{1};
};

/// The candidates that the device takes. Skips the case if there are none.
template <class Candidate>
std::vector<Candidate> prepared(const std::vector<Candidate>& candidates, std::string_view rule,
                                const auto& prepare) {
  std::vector<Candidate> ready;
  std::string reason;
  for (const Candidate& candidate : candidates) {
    const Reply reply = prepare(candidate);
    reply.is(reply.status == HOIST_OK ? HOIST_OK : HOIST_UNSUPPORTED, rule, "preparing");
    if (reply.status == HOIST_OK) ready.push_back(candidate);
    if (reason.empty()) reason = reply.text;
  }
  if (ready.empty()) skip("all is left to the host: " + reason);
  return ready;
}

// ---- Adapters ----------------------------------------------------------------------------------

struct Product {
  std::uint64_t rows;
  std::uint64_t columns;
  std::uint64_t rank;
  int exponent = 0;  ///< of the factors; the weight has twice that
  unsigned repeats = 1;
};

void check_low_rank(Workshop& shop, DType dtype, const Product& product) {
  const auto& [rows, columns, rank, exponent, repeats] = product;
  const auto& group = shop.device.need<hoist_group_low_rank>(HOIST_GROUP_LOW_RANK);
  const auto send = [&](const std::vector<float>& values, DType as, bool is_result) {
    const std::uint64_t width = block_of(as).bytes;
    const auto operand = shop.make(values.size() * width, width, is_result);
    cast(values.data(), DType::f32, operand.bytes.data(), as, values.size());
    shop.send(operand);
    return operand;
  };
  const std::vector<float> up = shop.numbers(rows * rank, exponent);
  const std::vector<float> down = shop.numbers(rank * columns, exponent);
  std::vector<float> values = shop.numbers(rows * columns, 2 * exponent);
  const auto weight = send(values, dtype, true);
  const hoist_low_rank update{sizeof update,
                              *backend::to_abi(dtype),
                              weight.place(),
                              send(up, DType::f32, false).place(),
                              send(down, DType::f32, false).place(),
                              rows,
                              columns,
                              rank};
  std::vector<float> sums(values.size());
  for (std::uint64_t i = 0; i < sums.size(); ++i) {
    for (std::uint64_t r = 0; r < rank; ++r) {
      sums[i] = std::fma(up[i / columns * rank + r], down[r * columns + i % columns], sums[i]);
    }
  }
  for (unsigned repeat = 0; repeat < repeats; ++repeat) {
    ask(group.low_rank_add, shop.device.handle, shop.stream.handle, &update)
        .ok("lowrank", "low_rank_add");
    shop.stream.finish();
    if (rank == 0) continue;
    cast(weight.bytes.data(), dtype, values.data(), DType::f32, values.size());
    for (std::uint64_t i = 0; i < sums.size(); ++i) values[i] += sums[i];
    cast(values.data(), DType::f32, weight.bytes.data(), dtype, values.size());
  }
  shop.expect(weight, dtype, "lowrank",
              format_shape({rows, columns}) + " at rank " + std::to_string(rank));
}

std::vector<DType> low_rank_dtypes(Device& device) {
  const auto& group = device.need<hoist_group_low_rank>(HOIST_GROUP_LOW_RANK);
  ask(group.low_rank_prepare, device.handle, hoist_dtype{HOIST_DTYPE_F8_E5M2})
      .is(HOIST_UNSUPPORTED, "lowrank", "low_rank_prepare for fp8");
  return prepared<DType>({weight_dtypes.begin(), weight_dtypes.end()}, "lowrank", [&](DType dtype) {
    return ask(group.low_rank_prepare, device.handle, *backend::to_abi(dtype));
  });
}

void lowrank_sums_in_the_fixed_order(const Target& target) {
  // Among them subnormal sums, sums that overflow f16, and nothing to add.
  constexpr std::array<Product, 6> products{
      {{1, 1, 1}, {37, 131, 16}, {5, 300, 67}, {9, 33, 5, -66}, {9, 33, 5, 6}, {3, 5, 0}}};
  Session session(target);
  Workshop shop(session.device(), HOIST_STREAM_TRANSFER);
  for (const DType dtype : low_rank_dtypes(shop.device)) {
    for (const Product& product : products) check_low_rank(shop, dtype, product);
  }
}

// A plugin that tunes its launches must neither repeat one nor change its result.
void lowrank_adds_once_for_each_of_many_calls(const Target& target) {
  Session session(target);
  Workshop shop(session.device());
  check_low_rank(shop, low_rank_dtypes(shop.device).front(), {515, 511, 1, 0, 14});
}

// ---- Decoding ----------------------------------------------------------------------------------

struct Decoder {
  const Layout* layout;
  DType dtype;
};

std::vector<Decoder> decoders(Device& device) {
  static const LayoutRegistry registry;
  const auto& group = device.need<hoist_group_decode>(HOIST_GROUP_DECODE);
  ask(group.decode_prepare, device.handle, "no_such_layout", hoist_dtype{HOIST_DTYPE_F32})
      .is(HOIST_UNSUPPORTED, "decode", "decode_prepare for an unknown layout");
  std::vector<Decoder> all;
  for (const auto& layout : registry.all()) {
    for (const DType dtype : weight_dtypes) all.push_back({layout.get(), dtype});
  }
  return prepared(all, "decode", [&](const Decoder& decoder) {
    return ask(group.decode_prepare, device.handle, decoder.layout->name().c_str(),
               *backend::to_abi(decoder.dtype));
  });
}

/// Decodes arbitrary bytes. A scale for the tensor is replaced by `outer_scales` of them.
void check_decoding(Workshop& shop, const Decoder& decoder, const Shape& shape,
                    std::uint64_t outer_scales = 1, int exponent = -3) {
  const auto& [layout, dtype] = decoder;
  const std::vector<PartInfo> parts = layout->parts(shape);
  const auto data = shop.make(parts[0].bytes, 1);
  const auto result = shop.make(bytes_of(dtype, shape), block_of(dtype).bytes, true);
  hoist_decoding decoding{sizeof decoding,
                          *backend::to_abi(dtype),
                          layout->name().c_str(),
                          shop.send(result).place,
                          shop.send(data),
                          {},
                          shape[0],
                          shape[1]};
  PackedRange range{shape, 0, layout->granules(shape).count, std::as_bytes(data.bytes).data()};
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const bool is_f32 = parts[i].dtype == DType::f32;
    const auto scale = is_f32 ? shop.make(outer_scales * 4, 4) : shop.make(parts[i].bytes, 1);
    if (is_f32) {
      const std::vector<float> values = shop.numbers(outer_scales, exponent);
      std::ranges::copy(std::as_bytes(std::span(values)),
                        std::as_writable_bytes(scale.bytes).begin());
    }
    if (!scale.bytes.empty()) decoding.scales[i - 1] = shop.send(scale);
    range.companions.push_back(std::as_bytes(scale.bytes));
  }
  const auto& group = shop.device.need<hoist_group_decode>(HOIST_GROUP_DECODE);
  ask(group.decode_run, shop.device.handle, shop.stream.handle, &decoding)
      .ok("decode", "decode_run");
  shop.stream.finish();
  layout->decode(range, result.bytes.data(), dtype);
  shop.expect(result, dtype, "decode", format_shape(shape) + " of " + layout->name());
}

void decode_agrees_with_the_host_on_every_layout(const Target& target) {
  Session session(target);
  Workshop shop(session.device(), HOIST_STREAM_TRANSFER);
  for (const Decoder& decoder : decoders(shop.device)) {
    const std::vector<PartInfo> parts = decoder.layout->parts({16, 256});
    if (parts.size() == 1) {
      check_decoding(shop, decoder, {64, 132});  // blocks span the rows
      continue;
    }
    check_decoding(shop, decoder, {131, 135});  // padded, and beyond one tile of scales each way
    if (parts.back().dtype == DType::f32) check_decoding(shop, decoder, {3, 90}, 1, -130);
    if (parts[1].dtype != DType::f32) continue;
    check_decoding(shop, decoder, {7, 100}, 7);
    check_decoding(shop, decoder, {7, 100}, 0);
  }
}

void decode_refuses_parts_that_are_too_small(const Target& target) {
  Session session(target);
  Workshop shop(session.device());
  const auto& group = shop.device.need<hoist_group_decode>(HOIST_GROUP_DECODE);
  const Block block = shop.device.allocate(64 * kibibyte);
  for (const auto& [layout, dtype] : decoders(shop.device)) {
    const std::vector<PartInfo> parts = layout->parts({32, 256});
    for (std::size_t wanting = 0; wanting < parts.size(); ++wanting) {
      std::array<hoist_part, 3> given{};
      for (std::size_t i = 0; i < parts.size(); ++i) {
        given.at(i) = {block.at(32 * kibibyte), parts[i].bytes - (i == wanting ? 1 : 0)};
      }
      hoist_decoding decoding{sizeof decoding,
                              *backend::to_abi(dtype),
                              layout->name().c_str(),
                              block.at(),
                              given[0],
                              {given[1], given[2]},
                              32,
                              256};
      ask(group.decode_run, shop.device.handle, shop.stream.handle, &decoding)
          .is(HOIST_INVALID_ARGUMENT, "decode", layout->name() + " short of a byte");
      decoding.rows = 0;
      ask(group.decode_run, shop.device.handle, shop.stream.handle, &decoding)
          .ok("decode", layout->name() + " without rows");
    }
  }
  shop.device.check_usable("decode", "after parts were refused");
}

}  // namespace

std::span<const Case> weight_cases() {
  static constexpr std::array all{HOIST_CASE(lowrank_sums_in_the_fixed_order),
                                  HOIST_CASE(lowrank_adds_once_for_each_of_many_calls),
                                  HOIST_CASE(decode_agrees_with_the_host_on_every_layout),
                                  HOIST_CASE(decode_refuses_parts_that_are_too_small)};
  return all;
}

}  // namespace hoist::conformance
