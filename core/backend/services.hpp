#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/cache_file.hpp"
#include "base/log.hpp"
#include "hoist/plugin.h"

namespace hoist::backend {

namespace validation {
class Validator;
}

/// What every backend of a runtime is told.
struct Environment {
  Log log;
  unsigned threads;
  std::uint64_t memory_bytes;
  std::shared_ptr<validation::Validator> validator{};  ///< null unless `plugins.validate` is set
};

/// The hoist_host of one backend, and all that it points to.
class Services {
 public:
  Services(std::string backend, std::map<std::string, std::string> options,
           const Environment& environment);
  Services(const Services&) = delete;
  Services& operator=(const Services&) = delete;

  [[nodiscard]] const hoist_host* host() const noexcept { return &host_; }
  [[nodiscard]] const Log& log() const noexcept { return log_; }

 private:
  std::string backend_;
  Log log_;
  std::map<std::string, std::string> text_;
  std::vector<hoist_option> options_;
  CacheFile memos_;
  hoist_host host_{};
};

}  // namespace hoist::backend
