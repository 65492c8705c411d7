#include "c_api/boundary.hpp"

#include <array>
#include <new>
#include <utility>

namespace hoist::c_api {
namespace {

constexpr std::array<std::pair<ErrorCode, hoistrt_status>, 10> statuses{{
    {ErrorCode::invalid_argument, HOISTRT_INVALID_ARGUMENT},
    {ErrorCode::not_found, HOISTRT_NOT_FOUND},
    {ErrorCode::bad_config, HOISTRT_BAD_CONFIG},
    {ErrorCode::bad_file, HOISTRT_BAD_FILE},
    {ErrorCode::budget_too_small, HOISTRT_BUDGET_TOO_SMALL},
    {ErrorCode::unsupported, HOISTRT_UNSUPPORTED},
    {ErrorCode::out_of_memory, HOISTRT_OUT_OF_MEMORY},
    {ErrorCode::io, HOISTRT_IO},
    {ErrorCode::device_lost, HOISTRT_DEVICE_LOST},
    {ErrorCode::cancelled, HOISTRT_CANCELLED},
}};

hoistrt_status status_of(ErrorCode code) noexcept {
  for (const auto& [known, status] : statuses) {
    if (known == code) return status;
  }
  return HOISTRT_FAILED;
}

}  // namespace

ErrorCode code_of(hoistrt_status status) noexcept {
  for (const auto& [code, known] : statuses) {
    if (known == status) return code;
  }
  return ErrorCode::failed;
}

void write_message(hoistrt_message& message, std::string_view text) noexcept {
  std::string_view ending;
  if (text.size() >= sizeof message.text) {
    ending = "...";
    std::size_t kept = sizeof message.text - 1 - ending.size();
    while (kept > 0 && (static_cast<unsigned char>(text[kept]) & 0xc0U) == 0x80U) --kept;
    text.remove_suffix(text.size() - kept);
  }
  *std::ranges::copy(ending, std::ranges::copy(text, message.text).out).out = '\0';
}

hoistrt_status report_exception(hoistrt_message& message) noexcept {
  const auto report = [&](hoistrt_status status, std::string_view text) {
    write_message(message, text);
    return status;
  };
  try {
    throw;
  } catch (const Error& error) {
    return report(status_of(error.code()), error.what());
  } catch (const TimedOut& error) {
    return report(HOISTRT_TIMED_OUT, error.what());
  } catch (const std::bad_alloc&) {
    return report(HOISTRT_OUT_OF_MEMORY, "the process has run out of memory");
  } catch (const std::exception& error) {
    return report(HOISTRT_FAILED, error.what());
  } catch (...) {
    return report(HOISTRT_FAILED, "a function of the host's threw an exception");
  }
}

void refuse_null(std::string_view name) { fail(ErrorCode::invalid_argument, "{} is null", name); }

void require_size(std::uint32_t size, std::size_t least, std::string_view name) {
  constexpr std::size_t beyond_belief = 16 * kib;
  if (size >= least && size <= beyond_belief) return;
  fail(ErrorCode::invalid_argument,
       "{} has a struct_size of {}; zero it, and set that to its sizeof, which is at least {}",
       name, size, least);
}

void require_stride(const std::byte* element, std::uint32_t stride, std::size_t alignment,
                    std::string_view name) {
  if (stride % alignment == 0 && std::memcmp(element, &stride, sizeof stride) == 0) return;
  fail(ErrorCode::invalid_argument,
       "{}: set the struct_size of every element to its sizeof; that of the first is {}", name,
       stride);
}

void refuse_unknown_fields(std::span<const std::byte> given, std::size_t known,
                           std::string_view name) {
  for (std::size_t offset = known; offset < given.size(); ++offset) {
    if (given[offset] == std::byte{0}) continue;
    fail(ErrorCode::unsupported, "{} sets a field at byte {}, which version {}.{} does not have",
         name, offset, HOISTRT_ABI_MAJOR, HOISTRT_ABI_MINOR);
  }
}

void refuse_unknown_flags(std::uint64_t flags, std::uint64_t known) {
  if ((flags & ~known) == 0) return;
  fail(ErrorCode::unsupported, "version {}.{} does not have the flags {:#x}", HOISTRT_ABI_MAJOR,
       HOISTRT_ABI_MINOR, flags & ~known);
}

std::uint8_t priority_of(std::int32_t offset) {
  if (offset < INT8_MIN || offset > INT8_MAX) {
    fail(ErrorCode::invalid_argument, "a priority is from -128 to 127, not {}", offset);
  }
  return static_cast<std::uint8_t>(offset - INT8_MIN);
}

std::optional<Seconds> timeout_of(std::uint64_t nanoseconds) {
  if (nanoseconds == HOISTRT_FOREVER) return std::nullopt;
  return std::chrono::duration<std::uint64_t, std::nano>(nanoseconds);
}

}  // namespace hoist::c_api
