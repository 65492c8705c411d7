#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/cache_folder.hpp"
#include "hoist/runtime.hpp"
#include "ops/dispatcher.hpp"
#include "ops/named_kernels.hpp"
#include "runtime/device_table.hpp"

namespace hoist {

struct Runtime::Parts {
  Parts(const std::shared_ptr<const config::Settings>& settings,
        const backend::Environment& environment, const Policy& policy);
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts();

  [[nodiscard]] schedule::Scheduler& scheduler() const { return commons.transfers->scheduler(); }
  [[nodiscard]] backend::Tracer& tracer() const {
    commons.birthplace.refuse_if_inherited();
    return commons.transfers->tracer();
  }

  /// Those in force. Keep the pointer, since a reload replaces them.
  [[nodiscard]] std::shared_ptr<const config::Settings> settings() const {
    return commons.settings->get();
  }

  /// Both throw if the handle is another runtime's.
  [[nodiscard]] const runtime::DeviceState::Open& open(const Device& device) const;
  [[nodiscard]] Device device_of(const Stream& stream);

  // observing.cpp
  [[nodiscard]] Trace latest_trace();
  /// These two start and write the trace that the config asks for.
  void set_up_tracing() const;
  void finish_trace() noexcept;

  /// What the files of `policy.tables` hold now; nothing for one that cannot be read.
  [[nodiscard]] std::vector<std::string> read_policy_tables() const;  // reload.cpp

  runtime::Commons commons;
  runtime::DeviceTable devices;
  const std::vector<std::string> policy_tables = read_policy_tables();  ///< as at the start

  CodingOptions coding;
  ops::Dispatcher dispatcher;
  std::shared_ptr<ops::NamedKernels> kernels =
      std::make_shared<ops::NamedKernels>(path_in_cache("tuning"), commons.log);
  std::mutex layouts_mutex;  // guards `layouts`
  LayoutRegistry layouts;
  std::mutex farewells_mutex;  // guards `farewells`
  std::vector<std::function<void()>> farewells;
};

}  // namespace hoist
