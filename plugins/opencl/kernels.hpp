// Programs in OpenCL C.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/device.hpp"
#include "opencl/context.hpp"

namespace hoist::opencl {

/// Dynamic shared memory goes to one more parameter, a `local` pointer after all the arguments.
class Kernel final : public common::Kernel {
 public:
  Kernel(const Context& context, cl_program program, const char* name);

  [[nodiscard]] std::uint64_t largest_group() const noexcept override { return largest_group_; }
  void launch(plugin::Stream& stream, const hoist_launch& launch) override;

 private:
  void check(const hoist_launch& launch) const;
  void submit(plugin::Stream& stream, const hoist_launch& launch);

  const Context& context_;
  std::string name_;
  Owned<cl_kernel> handle_;
  std::size_t largest_group_;
  cl_ulong own_local_bytes_;
  /// The address space of each parameter, if the driver tells.
  std::vector<std::optional<cl_kernel_arg_address_qualifier>> parameters_;
  std::mutex mutex_;  // guards the arguments, which the handle holds until the launch is queued
};

class Module final : public plugin::Module {
 public:
  Module(const Context& context, std::string_view source);

  Kernel& find(const char* name) override;

 private:
  const Context& context_;
  Owned<cl_program> handle_;
  std::mutex mutex_;  // guards kernels_
  std::map<std::string, Kernel> kernels_;
};

}  // namespace hoist::opencl
