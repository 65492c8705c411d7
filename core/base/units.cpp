#include "hoist/units.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ranges>
#include <span>

#include "base/fail.hpp"
#include "base/text.hpp"

namespace hoist {
namespace {

/// A decimal number and the unit after it. The digits are kept, so that sizes can be exact.
class Quantity {
 public:
  Quantity(std::string_view text, std::string_view kind, std::string_view examples)
      : text_(text), kind_(kind) {
    std::string_view rest = trim(text);
    if (rest.starts_with('-')) refuse("it is negative");
    if (rest.starts_with('+')) rest.remove_prefix(1);
    number_ = rest;
    whole_ = take_digits(rest);
    if (rest.starts_with('.')) {
      rest.remove_prefix(1);
      fraction_ = take_digits(rest);
    }
    number_.remove_suffix(rest.size());
    if (whole_.empty() && fraction_.empty()) refuse(fmt::format("write it like {}", examples));
    if (rest.starts_with(',')) refuse("a comma is ambiguous; write 1.5 or 1500");
    unit_ = lower_case(trim(rest));
  }

  /// In lower case; empty if there is none.
  [[nodiscard]] std::string_view unit() const { return unit_; }
  [[nodiscard]] bool has_fraction() const { return !fraction_.empty(); }

  [[nodiscard]] double value() const {
    double value = 0;
    if (std::from_chars(number_.begin(), number_.end(), value).ec != std::errc{} || value > 1e20) {
      refuse("it is out of range");
    }
    return value;
  }

  /// The number times `factor`, rounded down.
  [[nodiscard]] std::uint64_t times(std::uint64_t factor) const {
    std::uint64_t part = 0;
    for (const char digit : fraction_ | std::views::reverse) {
      part = (static_cast<std::uint64_t>(digit - '0') * factor + part) / 10;
    }
    std::uint64_t result = 0;
    if (std::from_chars(whole_.begin(), whole_.end(), result).ec ==
            std::errc::result_out_of_range ||
        __builtin_mul_overflow(result, factor, &result) ||
        __builtin_add_overflow(result, part, &result)) {
      refuse("it does not fit in 64 bits");
    }
    return result;
  }

  [[noreturn]] void refuse(std::string_view why) const {
    fail(ErrorCode::invalid_argument, "{} is not a {}: {}", quote(text_), kind_, why);
  }

 private:
  static std::string_view take_digits(std::string_view& text) {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
  }

  std::string_view text_;
  std::string_view kind_;
  std::string_view number_;
  std::string_view whole_;
  std::string_view fraction_;
  std::string unit_;
};

std::optional<std::uint64_t> bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const std::size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view suffix = unit.substr(1);
  if (power == std::string_view::npos) return std::nullopt;
  if (suffix == "b") {
    return std::array<std::uint64_t, 4>{1'000, 1'000'000, 1'000'000'000, 1'000'000'000'000}[power];
  }
  if (suffix.empty() || suffix == "i" || suffix == "ib") return kib << (10 * power);
  return std::nullopt;
}

/// Three significant digits, in the first unit that needs no more. Units are 1000 apart.
std::string format_decimal(double value, std::span<const std::string_view> units) {
  while (std::abs(value) >= 999.5 && units.size() > 1) {
    value /= 1000;
    units = units.subspan(1);
  }
  const double size = std::abs(value);
  const int decimals = size >= 99.95 || size == 0 ? 0 : size >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, units.front());
}

}  // namespace

std::uint64_t parse_size(std::string_view text, std::optional<std::uint64_t> total) {
  const Quantity size(text, "size", "4096, 256MiB or 1.5GB");
  if (size.unit() == "%") {
    if (!total) size.refuse("there is no total to take a percentage of");
    if (size.value() > 100) size.refuse("it is more than 100%");
    constexpr std::uint64_t steps = 1'000'000'000;
    const std::uint64_t share = size.times(steps / 100);
    return *total / steps * share + *total % steps * share / steps;
  }
  const auto factor = bytes_in(size.unit());
  if (!factor) size.refuse("the units are B, KB, MB, GB, TB, KiB, MiB, GiB and TiB");
  if (*factor == 1 && size.has_fraction()) size.refuse("a fraction needs a unit, as in 1.5GiB");
  return size.times(*factor);
}

double parse_bandwidth(std::string_view text) {
  const Quantity bandwidth(text, "bandwidth", "500MB/s");
  std::string_view unit = bandwidth.unit();
  if (unit.ends_with("/s")) unit = trim(unit.substr(0, unit.size() - 2));
  const auto factor = bytes_in(unit);
  if (!factor) bandwidth.refuse("write a size and \"/s\", as in 500MB/s");
  if (bandwidth.value() == 0) bandwidth.refuse("it is zero");
  return bandwidth.value() * static_cast<double>(*factor);
}

Seconds parse_duration(std::string_view text) {
  using Unit = std::pair<std::string_view, double>;
  static constexpr std::array units{Unit{"ns", 1e-9}, Unit{"us", 1e-6}, Unit{"\u00b5s", 1e-6},
                                    Unit{"ms", 1e-3}, Unit{"s", 1},     Unit{"min", 60},
                                    Unit{"h", 3600}};
  // Clocks count nanoseconds in 63 bits, and a deadline adds the present time.
  constexpr Seconds longest = std::chrono::years(100);

  const Quantity duration(text, "duration", "30s or 1.5ms");
  if (duration.unit().empty() && duration.value() == 0) return {};
  const auto* unit = std::ranges::find(units, duration.unit(), &Unit::first);
  if (unit == units.end()) duration.refuse("it needs one of the units ns, us, ms, s, min and h");
  const Seconds result(duration.value() * unit->second);
  if (result > longest) duration.refuse("it is more than 100 years");
  return result;
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < kib) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  std::size_t power = 0;
  for (; value >= 1023.95; ++power) value /= 1024;
  return fmt::format("{:.1f} {}iB", value, "KMGTPE"[power]);
}

std::string format_bandwidth(double bytes_per_second) {
  constexpr std::array<std::string_view, 5> units{"B/s", "KB/s", "MB/s", "GB/s", "TB/s"};
  return format_decimal(bytes_per_second, units);
}

std::string format_duration(Seconds duration) {
  constexpr std::array<std::string_view, 4> units{"ns", "us", "ms", "s"};
  return duration == Seconds::zero() ? "0 s" : format_decimal(duration.count() * 1e9, units);
}

}  // namespace hoist
