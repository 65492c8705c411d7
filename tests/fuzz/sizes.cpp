// The readers of sizes, bandwidths and durations.
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <optional>

#include "fuzz/target.hpp"
#include "hoist/error.hpp"
#include "hoist/units.hpp"

namespace hoist::fuzz {
namespace {

/// Nothing if it is refused, as it should be.
template <class Parse>
auto parsed(const Parse& parse) -> std::optional<decltype(parse())> try {
  return parse();
} catch (const Error& error) {
  require(error.code() == ErrorCode::invalid_argument, error.what());
  require_fit_to_show(error.what());
  return std::nullopt;
}

/// What an accepted size comes to, worked out in floating point.
long double estimate_of(std::string_view text, std::uint64_t total) {
  const std::string number(text.substr(text.find_first_of(".0123456789")));
  const long double value = std::strtold(number.c_str(), nullptr);
  if (text.find('%') != text.npos) return value * static_cast<long double>(total) / 100;
  const std::size_t unit = text.find_first_of("kKmMgGtT");
  if (unit == text.npos) return value;
  const std::size_t power = std::string_view("kKmMgGtT").find(text[unit]) / 2 + 1;
  const bool is_decimal = text.find_first_of("bB") == unit + 1;
  return value * std::pow(is_decimal ? 1000.0L : 1024.0L, static_cast<long double>(power));
}

class SizeTarget : public Target {
 public:
  [[nodiscard]] std::vector<std::string> seeds() const override {
    return {"4096", "1.5 GB", "256MiB", " +.5t", "75%", "500MB/s", "30s", "1.5ms"};
  }

  [[nodiscard]] std::vector<std::string> words() const override {
    return {"KiB", "TB", "/s", "%", "min", "\u00b5s", "\u00a0", "100", "18446744073709551615"};
  }

  void run(std::string_view input) const override {
    for (const std::uint64_t total : {std::uint64_t{12'345'678'901}, UINT64_MAX}) {
      const auto size = parsed([&] { return parse_size(input, total); });
      if (!size) break;
      // A percentage is taken to a billionth of the total.
      const bool is_share = input.find('%') != input.npos;
      const long double slack = is_share ? 1e-9L * static_cast<long double>(total) + 2 : 8;
      require(std::abs(static_cast<long double>(*size) - estimate_of(input, total)) <= slack);
      require(is_share ? *size <= total : *size == parse_size(input));
      require(parse_size(std::to_string(*size)) == *size);
      require_fit_to_show(format_size(*size));
    }
    if (const auto bandwidth = parsed([&] { return parse_bandwidth(input); })) {
      require(std::isfinite(*bandwidth) && *bandwidth > 0);
      require_fit_to_show(format_bandwidth(*bandwidth));
    }
    if (const auto duration = parsed([&] { return parse_duration(input); })) {
      require(*duration >= Seconds::zero() && *duration < std::chrono::nanoseconds::max() / 2);
      require_fit_to_show(format_duration(*duration));
    }
  }
};

}  // namespace

std::unique_ptr<Target> size_target() { return std::make_unique<SizeTarget>(); }

}  // namespace hoist::fuzz
