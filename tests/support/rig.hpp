// A runtime over the plugins of this build, and the small things that tests of it need.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <future>
#include <initializer_list>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "hoist/hoist.hpp"

namespace hoist::testing_support {

using Bytes = std::vector<std::byte>;

/// The tests have the core linked in, so it finds neither the plugins nor their probe by itself.
/// HOIST_TEST_VALIDATE has them run under the validation layer.
inline Config config_for(const std::string& plugin_folder) {
  return Config()
      .set("plugins.paths", plugin_folder)
      .set("plugins.probe=false")
      .set("plugins.validate", std::getenv("HOIST_TEST_VALIDATE") != nullptr ? "true" : "false")
      .set("transfers.cache=false");
}

/// With a fast `sim`, and then these "KEY=VALUE" settings.
inline Runtime make_runtime(const std::vector<std::string>& settings = {}) {
  Config config = config_for(PLUGIN_FOLDER);
  config.set("backends.sim.bandwidth=20GB/s");
  for (const std::string& setting : settings) config.set(setting);
  return Runtime(config);
}

inline Bytes random_bytes(std::size_t count, unsigned seed) {
  std::minstd_rand random(seed + 1);
  Bytes bytes(count);
  std::byte* first = bytes.data();
  for (std::size_t i = 0; i < count; ++i) first[i] = static_cast<std::byte>(random() >> 8);
  return bytes;
}

inline Bytes read_back(const Runtime& runtime, const Buffer& buffer,
                       const OperationOptions& options = {}) {
  Bytes bytes(buffer.bytes());
  runtime.copy(buffer, std::span(bytes), options).wait();
  return bytes;
}

/// Succeeds if `body` throws an Error with this code and all these words.
template <class Body>
testing::AssertionResult throws(ErrorCode code, std::initializer_list<std::string_view> words,
                                const Body& body) {
  try {
    body();
  } catch (const Error& error) {
    const std::string_view text = error.what();
    bool matches = error.code() == code;
    for (const std::string_view word : words) matches &= text.find(word) != std::string_view::npos;
    if (matches) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "code " << static_cast<int>(error.code()) << ": " << text;
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Holds work up until the test opens it, or leaves its scope.
class Gate {
 public:
  Gate() = default;
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() = default;

  /// A function that blocks at the gate. Call it once.
  [[nodiscard]] auto waiter() const {
    return [opened = opened_, arrival = arrival_] {
      arrival->set_value();
      opened.wait();
    };
  }
  void await_arrival() const { arrived_.wait(); }
  void open() { open_.set_value(); }

 private:
  std::promise<void> open_;
  std::shared_future<void> opened_ = open_.get_future();
  std::shared_ptr<std::promise<void>> arrival_ = std::make_shared<std::promise<void>>();
  std::future<void> arrived_ = arrival_->get_future();
};

}  // namespace hoist::testing_support
