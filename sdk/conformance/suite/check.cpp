#include "check.hpp"

#include <array>
#include <cstring>
#include <exception>
#include <future>
#include <latch>
#include <vector>

namespace hoist::conformance {
namespace {

std::string name_of(hoist_status status) {
  constexpr std::array names{"OK",          "FAILED",      "INVALID_ARGUMENT", "OUT_OF_MEMORY",
                             "UNSUPPORTED", "UNAVAILABLE", "DEVICE_LOST"};
  if (status < 0 || status >= std::ssize(names)) return "status " + std::to_string(status);
  return std::string("HOIST_") + names.at(status);
}

}  // namespace

void fail(std::string_view rule, std::string_view reason) {
  throw Result{Verdict::failed, std::string(rule), std::string(reason)};
}

void skip(std::string_view reason) { throw Result{Verdict::skipped, "", std::string(reason)}; }

Reply::Reply(hoist_status returned, const hoist_message& message) : status(returned) {
  if (status != HOIST_OK && std::memchr(message.text, 0, sizeof message.text) != nullptr) {
    text = message.text;
  }
}

void Reply::is(hoist_status expected, std::string_view rule, std::string_view what) const {
  if (status != expected) {
    fail(rule, std::string(what) + " gave " + name_of(status) + ", not " + name_of(expected) +
                   (text.empty() ? "" : ": " + text));
  }
  if (status != HOIST_OK && text.empty()) {
    fail("errors", std::string(what) + " failed without a NUL-terminated message");
  }
}

void Reply::ok_or_skip(std::string_view rule, std::string_view what) const {
  if (status == HOIST_UNSUPPORTED) {
    is(status, rule, what);
    skip(text);
  }
  ok(rule, what);
}

void fill(Bytes bytes, std::uint64_t seed) {
  std::uint64_t state = (seed + 1) * 0x9e3779b97f4a7c15;
  for (std::size_t done = 0; done < bytes.size(); done += sizeof state) {
    state = (state ^ state >> 29) * 6364136223846793005 + 1442695040888963407;
    std::memcpy(&bytes[done], &state, std::min(sizeof state, bytes.size() - done));
  }
}

void require_equal(std::span<const std::uint8_t> got, std::span<const std::uint8_t> expected,
                   std::string_view rule, std::string_view what) {
  if (std::memcmp(got.data(), expected.data(), expected.size()) == 0) return;
  const auto [right, wrong] = std::mismatch(expected.begin(), expected.end(), got.begin());
  fail(rule, std::string(what) + ": byte " + std::to_string(wrong - got.begin()) + " of " +
                 std::to_string(expected.size()) + " is " + std::to_string(*wrong) + ", not " +
                 std::to_string(*right));
}

void in_parallel(unsigned count, const std::function<void(unsigned)>& body) {
  std::latch start(count);
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  for (unsigned index = 0; index < count; ++index) {
    threads.push_back(std::async(std::launch::async, [&, index] {
      start.arrive_and_wait();
      body(index);
    }));
  }
  for (auto& thread : threads) thread.get();
}

Result Case::run(const Target& target) const {
  try {
    body(target);
    return {};
  } catch (const Result& result) {
    return result;
  } catch (const std::exception& error) {
    return {Verdict::failed, "errors", std::string("an exception escaped: ") + error.what()};
  }
}

std::span<const Case> cases() {
  static const std::vector<Case> all = [] {
    std::vector<Case> joined;
    for (const auto part :
         {instance_cases(), memory_cases(), stream_cases(), copy_cases(), group_cases(),
          kernel_cases(), convert_cases(), strided_cases(), weight_cases()}) {
      joined.insert(joined.end(), part.begin(), part.end());
    }
    return joined;
  }();
  return all;
}

}  // namespace hoist::conformance
