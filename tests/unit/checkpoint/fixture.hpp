#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hoist/checkpoint.hpp"
#include "hoist/error.hpp"
#include "support/safetensors_file.hpp"

namespace hoist::testing_support {

using Phrases = std::initializer_list<std::string_view>;

inline testing::AssertionResult says(std::string_view message, Phrases phrases) {
  for (const std::string_view phrase : phrases) {
    if (message.find(phrase) == message.npos) {
      return testing::AssertionFailure() << "no '" << phrase << "' in: " << message;
    }
  }
  return testing::AssertionSuccess();
}

template <class Action>
testing::AssertionResult throws(Action action, ErrorCode code, Phrases phrases) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code) return says(error.what(), phrases);
    return testing::AssertionFailure() << "another code came with: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

inline testing::AssertionResult open_fails(const std::filesystem::path& path, ErrorCode code,
                                           Phrases phrases) {
  return throws([&] { Checkpoint::open(path); }, code, phrases);
}

/// "NAME=BYTES;" for each tensor.
inline std::string listing(const Checkpoint& checkpoint) {
  std::string text;
  for (const TensorInfo& tensor : checkpoint.tensors()) {
    std::string bytes(tensor.bytes, '\0');
    checkpoint.read(tensor, 0, std::as_writable_bytes(std::span(bytes)));
    text += tensor.name + '=' + bytes + ';';
  }
  return text;
}

class CheckpointFolder : public testing::Test {
 protected:
  [[nodiscard]] Checkpoint open(const std::string& bytes) const {
    std::filesystem::remove(model);  // ext4 waits for the disk when a file is overwritten
    write_file(model, bytes);
    return Checkpoint::open(model);
  }

  [[nodiscard]] testing::AssertionResult refuses(const std::string& bytes,
                                                 std::string_view cause) const {
    return throws([&] { return open(bytes); }, ErrorCode::bad_file, {model.string() + ": ", cause});
  }

  const TempDir temp_dir;
  const std::filesystem::path& folder = temp_dir.path();
  const std::filesystem::path model = folder / "model.safetensors";
};

}  // namespace hoist::testing_support
