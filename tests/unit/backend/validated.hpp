#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "support/rig.hpp"

namespace hoist::backend {

/// A validated runtime, and the errors that it logs.
class Validated : public testing::Test {
 protected:
  /// All that was logged until the runtime's end.
  std::vector<std::string> reports() {
    runtime.reset();
    return logged_;
  }

  /// What `body` throws, which must hold these words in this order.
  static testing::AssertionResult refused(const std::vector<std::string>& words, const auto& body) {
    try {
      body();
    } catch (const Error& error) {
      return says(error.what(), words);
    }
    return testing::AssertionFailure() << "nothing was thrown";
  }
  static testing::AssertionResult says(const std::string& text,
                                       const std::vector<std::string>& words) {
    std::size_t at = 0;
    for (const std::string& word : words) {
      at = text.find(word, at);
      if (at == std::string::npos) return testing::AssertionFailure() << word << " in: " << text;
    }
    return testing::AssertionSuccess();
  }
  testing::AssertionResult reported_once(const std::vector<std::string>& words) {
    const std::vector<std::string> all = reports();
    if (all.size() != 1) return testing::AssertionFailure() << testing::PrintToString(all);
    return says(all[0], words);
  }

 private:
  std::vector<std::string> logged_;

 protected:
  std::optional<Runtime> runtime{std::in_place,
                                 testing_support::config_for(PLUGIN_FOLDER)
                                     .set("plugins.validate=true")
                                     .set("backends.sim.devices=2")
                                     .set("backends.sim.peer=on")
                                     .set("backends.sim.bandwidth=20GB/s"),
                                 [this](LogLevel level, std::string_view text) {
                                   if (level == LogLevel::error) logged_.emplace_back(text);
                                 }};
};

}  // namespace hoist::backend
