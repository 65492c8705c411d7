// Quantities as people write them. Parsers throw ErrorCode::invalid_argument, quoting the text.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hoist/export.hpp"

namespace hoist {

using Seconds = std::chrono::duration<double>;

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

/// "4096", "1.5 GB" (10^9), "256MiB" or "8g" (powers of two); "75%" if there is a `total`.
HOIST_API std::uint64_t parse_size(std::string_view text,
                                   std::optional<std::uint64_t> total = std::nullopt);
/// "500MB/s", in bytes a second.
HOIST_API double parse_bandwidth(std::string_view text);
/// "30s", "1.5ms", "20us", "5min".
HOIST_API Seconds parse_duration(std::string_view text);

/// "512 B", "27.0 MiB".
HOIST_API std::string format_size(std::uint64_t bytes);
/// "500 MB/s", "12.3 GB/s".
HOIST_API std::string format_bandwidth(double bytes_per_second);
/// "850 us", "12.3 ms", "1.20 s".
HOIST_API std::string format_duration(Seconds duration);

}  // namespace hoist
