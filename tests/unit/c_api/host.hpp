// What a test needs in order to be a host of hoist.h.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "hoist/hoist.h"
#include "support/safetensors_file.hpp"

namespace hoist::c_host {

using testing_support::TempDir;
using Floats = std::vector<float>;

struct Destroy {
  void operator()(hoistrt_runtime* handle) const { hoistrt_runtime_destroy(handle); }
  void operator()(hoistrt_device* handle) const { hoistrt_device_destroy(handle); }
  void operator()(hoistrt_stream* handle) const { hoistrt_stream_destroy(handle); }
  void operator()(hoistrt_buffer* handle) const { hoistrt_buffer_destroy(handle); }
  void operator()(hoistrt_operation* handle) const { hoistrt_operation_destroy(handle); }
  void operator()(hoistrt_adapter* handle) const { hoistrt_adapter_destroy(handle); }
  void operator()(hoistrt_model* handle) const { hoistrt_model_destroy(handle); }
  void operator()(hoistrt_lease* handle) const { hoistrt_lease_destroy(handle); }
};
template <class Handle>
using Owned = std::unique_ptr<Handle, Destroy>;

/// Lets an owner stand for its handle, and a struct for its address.
template <class T>
auto pass(const T& value) {
  if constexpr (requires { value.get(); }) {
    return value.get();
  } else if constexpr (std::is_class_v<T>) {
    return &value;
  } else {
    return value;
  }
}

struct Outcome {
  hoistrt_status status;
  std::string text;

  [[nodiscard]] testing::AssertionResult is(hoistrt_status wanted, std::string_view words) const {
    if (status == wanted && text.find(words) != std::string::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "status " << status << ": " << text;
  }
};

Outcome attempt(auto function, const auto&... arguments) {
  hoistrt_message message{};
  const hoistrt_status status = function(pass(arguments)..., &message);
  return {status, message.text};
}

void call(auto function, const auto&... arguments) {
  const Outcome outcome = attempt(function, arguments...);
  if (outcome.status != HOISTRT_OK) throw std::runtime_error(outcome.text);
}

template <class T>
T blank() {
  T value{};
  if constexpr (requires { value.struct_size; }) value.struct_size = sizeof value;
  return value;
}

/// What the last parameter before the message points to.
template <class... Parameters>
auto blank_result(hoistrt_status (* /*function*/)(Parameters...)) {
  using Pointer = std::tuple_element_t<sizeof...(Parameters) - 2, std::tuple<Parameters...>>;
  return blank<std::remove_pointer_t<Pointer>>();
}

/// Calls a function that has a result, and returns that.
auto get(auto function, const auto&... arguments) {
  auto result = blank_result(function);
  call(function, arguments..., &result);
  if constexpr (std::is_pointer_v<decltype(result)>) {
    return Owned<std::remove_pointer_t<decltype(result)>>(result);
  } else {
    return result;
  }
}

Outcome attempt_get(auto function, const auto&... arguments) {
  auto result = blank_result(function);
  Outcome outcome = attempt(function, arguments..., &result);
  if constexpr (requires { Destroy()(result); }) Destroy()(result);
  return outcome;
}

/// The tests have the core linked in, so it finds neither the plugins nor their probe by itself.
inline const std::string base_config = "plugins.paths = ['" PLUGIN_FOLDER R"(']
plugins.probe = false
plugins.prefer = ['cpu']
transfers.cache = false
backends.sim.devices = 2
backends.sim.bandwidth = '20GB/s'
)";

inline Owned<hoistrt_runtime> start(const std::string& more_config = "",
                                    hoistrt_runtime_options options = {}) {
  const std::string config = base_config + more_config;
  options.struct_size = sizeof options;
  options.flags = HOISTRT_RUNTIME_ISOLATED;
  options.config_text = config.c_str();
  return get(hoistrt_runtime_create, options);
}

inline const auto plain = blank<hoistrt_operation_options>();

inline hoistrt_patch patch_of(const hoistrt_adapter* adapter, float strength = 1) {
  return {sizeof(hoistrt_patch), strength, adapter};
}

/// `token` is kept until the function is released.
inline hoistrt_function function_of(std::function<void()> body, std::shared_ptr<void> token = {}) {
  using Context = std::pair<std::function<void()>, std::shared_ptr<void>>;
  return {new Context(std::move(body), std::move(token)),
          [](void* context, hoistrt_message*) -> hoistrt_status {
            static_cast<Context*>(context)->first();
            return HOISTRT_OK;
          },
          [](void* context) { delete static_cast<Context*>(context); }};
}

inline void finish(const Owned<hoistrt_operation>& operation) {
  call(hoistrt_operation_wait, operation, HOISTRT_FOREVER);
}

inline hoistrt_region on_host(Floats& values) {
  return {nullptr, values.data(), 0, values.size() * sizeof(float)};
}

/// DLPack's DLManagedTensorVersioned.
struct Managed {
  std::uint32_t major, minor;
  void* context;
  void (*deleter)(Managed*);
  std::uint64_t flags;
  hoistrt_tensor tensor;
};

inline std::shared_ptr<Managed> export_view(const hoistrt_view& view) {
  DLManagedTensorVersioned* made = nullptr;
  call(hoistrt_view_export, view, &made);
  return {reinterpret_cast<Managed*>(made), [](Managed* self) { self->deleter(self); }};
}

/// A runtime with a simulated device, and a checkpoint in which all of "h.N.weight" is N.
class CApi : public testing::Test {
 protected:
  static constexpr std::uint64_t layers = 8, side = 256, layer_bytes = side * side * sizeof(float);

  [[nodiscard]] std::string write(const std::string& name,
                                  const std::vector<testing_support::StoredTensor>& tensors) const {
    write_safetensors(folder.path() / name, tensors);
    return folder.path() / name;
  }
  static testing_support::StoredTensor filled(const std::string& name, float value) {
    return {name, "F32", {side, side}, testing_support::bytes_from(Floats(side * side, value))};
  }
  [[nodiscard]] std::string write_model() const {
    std::vector<testing_support::StoredTensor> tensors;
    tensors.reserve(layers);
    for (std::uint64_t i = 0; i < layers; ++i) {
      tensors.push_back(filled("h." + std::to_string(i) + ".weight", static_cast<float>(i)));
    }
    return write("model.safetensors", tensors);
  }

  [[nodiscard]] hoistrt_model_options model_options() const {
    auto options = blank<hoistrt_model_options>();
    options.path = path.c_str();
    options.device = device.get();
    return options;
  }
  [[nodiscard]] Owned<hoistrt_lease> lease_of(const Owned<hoistrt_model>& model,
                                              const std::string& group) const {
    return get(hoistrt_lease_create, model, group.c_str(), stream, HOISTRT_FOREVER, nullptr);
  }

  TempDir folder;
  std::string path = write_model();
  Owned<hoistrt_runtime> runtime = start();
  Owned<hoistrt_device> device = get(hoistrt_device_find, runtime, "sim");
  Owned<hoistrt_stream> stream = get(hoistrt_stream_default, device);
};

}  // namespace hoist::c_host
