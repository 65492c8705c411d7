// The plugin's own kernels, of builtin.wgsl: conversion, and what WebGPU's copies cannot do.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "webgpu/kernels.hpp"

namespace hoist::webgpu {

/// Each kernel is compiled at its first use. Those that write part of a word read the rest of it
/// first, which is safe because all streams share one queue.
class Builtins {
 public:
  explicit Builtins(Gpu& gpu) : gpu_(gpu) {}

  /// Writes up to three bytes that lie in one word.
  void patch(hoist_place to, std::span<const std::byte> bytes);
  /// Copies at any offsets, also within a block.
  void move(hoist_place to, hoist_place from, std::uint64_t bytes);

  void prepare_conversion(hoist_dtype to, hoist_dtype from);
  void convert(const hoist_conversion& conversion);

 private:
  struct Job;

  Kernel& find(const char* name);
  void launch(const char* name, hoist_place to, hoist_place from, Job job);

  Gpu& gpu_;
  std::optional<Module> module_;  // guarded by the Gpu's lock
};

}  // namespace hoist::webgpu
