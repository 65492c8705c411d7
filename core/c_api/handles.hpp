// What the opaque handles of hoist.h are. Each is a handle of the C++ API, which is why they can be
// destroyed in any order, and whatever it has lent to the host.
#pragma once

#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "c_api/boundary.hpp"
#include "c_api/dlpack.hpp"
#include "hoist/runtime.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names are C's.

struct hoistrt_runtime {
  explicit hoistrt_runtime(hoist::Runtime made) : runtime(std::move(made)) {}

  /// A copy that lives as long as this handle.
  [[nodiscard]] const char* lend(const std::string& text) const {
    const std::lock_guard lock(mutex);
    return texts.insert(text).first->c_str();
  }

  mutable std::mutex mutex;  // guards `texts`
  mutable std::set<std::string> texts;
  hoist::Runtime runtime;
};

struct hoistrt_device {
  hoist::Device device;
};

struct hoistrt_stream {
  hoist::Stream stream;
};

struct hoistrt_buffer {
  hoist::Buffer buffer;
  hoist::DLPackDevice where;
  bool is_weight = false;
  hoist::c_api::Description row{hoist::DType::u8, {buffer.bytes()}};
};

struct hoistrt_operation {
  hoist::Operation operation;
};

struct hoistrt_adapter {
  hoist::Adapter adapter;
};

struct hoistrt_model {
  explicit hoistrt_model(hoist::Model loaded);

  hoist::Model model;
  hoist::DLPackDevice where;
  std::vector<const char*> groups;
  std::vector<const char*> unmatched_keys;
};

// NOLINTEND(readability-identifier-naming)
