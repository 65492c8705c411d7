// Conversions, against a reference that works on real numbers rather than on bits.
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <string>
#include <vector>

#include "session.hpp"

namespace hoist::conformance {
namespace {

struct Format {
  hoist_dtype dtype;
  const char* name;
  unsigned bytes;
  int fraction_bits;
  int bias;
  double largest;
  bool has_infinity;
  bool saturates;

  [[nodiscard]] double value(std::uint32_t bits) const {
    const std::uint32_t sign = 1U << (8 * bytes - 1);
    const auto exponent = static_cast<int>((bits & ~sign) >> fraction_bits);
    const std::uint32_t fraction = bits & ((1U << fraction_bits) - 1);
    double magnitude = std::ldexp(fraction + (exponent > 0 ? 1U << fraction_bits : 0),
                                  std::max(exponent, 1) - bias - fraction_bits);
    if (magnitude > largest) magnitude = has_infinity && fraction == 0 ? INFINITY : NAN;
    return (bits & sign) != 0 ? -magnitude : magnitude;
  }

  [[nodiscard]] double nearest(double exact) const {
    if (std::isnan(exact) || exact == 0 || (std::isinf(exact) && has_infinity)) return exact;
    if (std::isinf(exact)) return std::copysign(largest, exact);
    const double step = std::ldexp(1, std::max(std::ilogb(exact), 1 - bias) - fraction_bits);
    const double rounded = std::nearbyint(exact / step) * step;
    if (std::abs(rounded) <= largest) return rounded;
    return std::copysign(saturates ? largest : INFINITY, exact);
  }

  [[nodiscard]] std::uint32_t load(Bytes array, std::uint64_t index) const {
    std::uint32_t bits = 0;
    std::memcpy(&bits, &array[index * bytes], bytes);
    return bits;
  }
};

constexpr std::array<Format, 5> formats{
    {{HOIST_DTYPE_F32, "f32", 4, 23, 127, 0x1.fffffep127, true, false},
     {HOIST_DTYPE_F16, "f16", 2, 10, 15, 65504, true, false},
     {HOIST_DTYPE_BF16, "bf16", 2, 7, 127, 0x1.fep127, true, false},
     {HOIST_DTYPE_F8_E4M3FN, "f8_e4m3fn", 1, 3, 7, 448, false, true},
     {HOIST_DTYPE_F8_E5M2, "f8_e5m2", 1, 2, 15, 57344, true, true}}};

/// Every value of a narrow format, shuffled. Of f32, every upper half, with lower halves on and
/// beside the ties of the narrow formats.
void fill_samples(Bytes array, const Format& format) {
  constexpr std::array<std::uint32_t, 11> lower{0,      1,      0xffff, 0x8000, 0x7fff, 0x8001,
                                                0x1000, 0x0fff, 0x1001, 0x3000, 0};
  constexpr std::array<std::uint32_t, 5> edges{0x7f800000, 0xff800000, 0x80000000, 0x7f800001,
                                               0x477ff000};
  for (std::uint32_t index = 0; index < array.size() / format.bytes; ++index) {
    std::uint32_t bits = index * 40503 & 0xffff;
    if (format.bytes == 4) {
      bits = index < edges.size() ? edges.at(index) : bits << 16 | lower.at(index % lower.size());
    }
    std::memcpy(&array[index * format.bytes], &bits, format.bytes);
  }
}

class Bench {
 public:
  static constexpr std::uint64_t most = 65536;

  explicit Bench(Device& device, std::uint32_t purpose = HOIST_STREAM_COMPUTE)
      : device_(device),
        group_(device.need<hoist_group_convert>(HOIST_GROUP_CONVERT)),
        stream_(device.create_stream(purpose)) {}

  /// The pairs that the device converts. Skips the case if there are none.
  [[nodiscard]] std::vector<std::pair<Format, Format>> prepare() const {
    std::vector<std::pair<Format, Format>> pairs;
    std::string reason;
    for (const Format& from : formats) {
      for (const Format& to : formats) {
        const Reply reply = ask(group_.convert_prepare, device_.handle, to.dtype, from.dtype);
        reply.is(reply.status, "convert", "convert_prepare");
        if (reply.status == HOIST_OK) pairs.emplace_back(to, from);
        if (reason.empty()) reason = reply.text;
      }
    }
    if (pairs.empty()) skip("every pair is left to the host: " + reason);
    return pairs;
  }

  /// Converts at odd offsets, and checks the elements on both sides too.
  void check(const Format& to, const Format& from, float scale, std::uint64_t count) {
    const Bytes in = in_.first((count + 1) * from.bytes);
    const Bytes ground = ground_.first((count + 7) * to.bytes);
    const Bytes out = out_.first(ground.size());
    fill_samples(in.subspan(from.bytes), from);
    stream_.upload(source_.at(), in);
    stream_.upload(target_.at(), ground);
    struct {
      hoist_conversion conversion;
      std::uint64_t later_field;
    } longer{{sizeof longer, to.dtype, from.dtype, scale, target_.at(3 * to.bytes),
              source_.at(from.bytes), count},
             UINT64_MAX};
    if (count % 2 == 0) longer.conversion.struct_size = sizeof longer.conversion;
    ask(group_.convert_run, device_.handle, stream_.handle, &longer.conversion)
        .ok("convert", "convert_run");
    stream_.download(out, target_.at());
    stream_.finish();

    const std::string what =
        std::string(from.name) + " to " + to.name + " with scale " + std::to_string(scale);
    require_equal(out, ground.first(3 * to.bytes), "convert", what + ", before the range");
    require_equal(out.last(4 * to.bytes), ground.last(4 * to.bytes), "convert",
                  what + ", after the range");
    for (std::uint64_t index = 0; index < count; ++index) {
      const std::uint32_t given = from.load(in, index + 1);
      const std::uint32_t made = to.load(out, index + 3);
      const double expected = to.nearest(formats[0].nearest(from.value(given) * scale));
      const double got = to.value(made);
      if (std::isnan(expected) ? std::isnan(got) : same_bits(got, expected)) continue;
      fail("convert", what + ": the bits " + std::to_string(given) + " became " +
                          std::to_string(made) + ", which is not " + std::to_string(expected));
    }
  }

 private:
  static constexpr std::uint64_t room = 4 * (most + 7);

  static bool same_bits(double a, double b) {
    return std::bit_cast<std::uint64_t>(a) == std::bit_cast<std::uint64_t>(b);
  }

  Device& device_;
  const hoist_group_convert& group_;
  Stream stream_;
  Bytes in_ = device_.pinned(room);
  Bytes ground_ = device_.pinned(room, 1);
  Bytes out_ = device_.pinned(room);
  Block source_ = device_.allocate(room);
  Block target_ = device_.allocate(room);
};

void convert_rounds_every_value_to_nearest(const Target& target) {
  Session session(target);
  Bench bench(session.device());
  for (const auto& [to, from] : bench.prepare()) {
    bench.check(to, from, 1, from.bytes == 1 ? 256 : Bench::most);
  }
}

void convert_scales_any_count_on_a_transfer_stream(const Target& target) {
  Session session(target);
  Bench bench(session.device(), HOIST_STREAM_TRANSFER);
  for (const auto& [to, from] : bench.prepare()) {
    bench.check(to, from, 0.0137F, 4099);
    bench.check(to, from, -448.5F, 1023);
    bench.check(to, from, 0.5F, 1);
    bench.check(to, from, 2, 0);
  }
}

void convert_runs_from_many_threads(const Target& target) {
  Session session(target);
  Device& device = session.device();
  in_parallel(4, [&](unsigned thread) {
    Bench bench(device);
    for (const auto& [to, from] : bench.prepare()) {
      bench.check(to, from, static_cast<float>(thread + 1), 100 + thread);
    }
  });
}

}  // namespace

std::span<const Case> convert_cases() {
  static constexpr std::array all{HOIST_CASE(convert_rounds_every_value_to_nearest),
                                  HOIST_CASE(convert_scales_any_count_on_a_transfer_stream),
                                  HOIST_CASE(convert_runs_from_many_threads)};
  return all;
}

}  // namespace hoist::conformance
