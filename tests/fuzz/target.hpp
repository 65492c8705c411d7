#pragma once

#include <memory>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace hoist::fuzz {

/// One reader, and what must hold of it whatever it is given.
class Target {
 public:
  virtual ~Target() = default;

  /// Inputs to start from.
  [[nodiscard]] virtual std::vector<std::string> seeds() const = 0;
  /// Pieces of its format, for the fuzzer's dictionary.
  [[nodiscard]] virtual std::vector<std::string> words() const = 0;
  /// Any exception that leaves it is a finding.
  virtual void run(std::string_view input) const = 0;
};

std::unique_ptr<Target> safetensors_target();
std::unique_ptr<Target> gguf_target();
std::unique_ptr<Target> index_target();
std::unique_ptr<Target> size_target();
std::unique_ptr<Target> config_target();

/// Aborts unless it holds, which makes the fuzzer keep the input.
void require(bool holds, std::string_view detail = {},
             std::source_location place = std::source_location::current());

/// Requires a text that is not empty, has a bounded length, and is safe for a terminal.
void require_fit_to_show(std::string_view message);

}  // namespace hoist::fuzz
