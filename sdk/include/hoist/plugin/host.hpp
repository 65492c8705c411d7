// The host's services: logging, limits, and this backend's options.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "hoist/plugin.h"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/resized.hpp"

namespace hoist::plugin {

/// Cheap to copy, and valid for as long as the backend. Each option reader gives `fallback` for an
/// absent key, and throws HOIST_INVALID_ARGUMENT, naming the key, for a wrong value.
class Host {
 public:
  explicit Host(const hoist_host& host) noexcept : host_(&host) {}

  void log(std::uint32_t level, const std::string& text) const noexcept {
    host_->log(host_->context, level, text.c_str());
  }
  [[nodiscard]] unsigned threads() const noexcept { return host_->threads; }
  [[nodiscard]] std::uint64_t memory_bytes() const noexcept { return host_->memory_bytes; }

  /// What `remember` was told, maybe in another process, or else 0. Only a hint.
  [[nodiscard]] std::uint64_t recall(const std::string& key) const noexcept {
    const auto read = resized(host_).memo_read;
    return read != nullptr ? read(host_->context, key.c_str()) : 0;
  }
  void remember(const std::string& key, std::uint64_t value) const noexcept {
    if (const auto write = resized(host_).memo_write) write(host_->context, key.c_str(), value);
  }

  /// Refuses any option but these, so that a misspelt key is never ignored.
  void allow_options(std::initializer_list<std::string_view> known) const {
    for (const hoist_option& option : options()) {
      if (std::find(known.begin(), known.end(), option.key) == known.end()) {
        refuse(option.key, known.size() == 0 ? "unknown option; this backend has none"
                                             : "unknown option; the options are " + join(known));
      }
    }
  }

  [[nodiscard]] std::string text(std::string_view key, std::string_view fallback = {}) const {
    const char* found = find(key);
    return std::string(found != nullptr ? found : fallback);
  }

  /// `kind` is one of HOIST_QUANTITY_*.
  [[nodiscard]] double quantity(std::string_view key, std::uint32_t kind, double fallback) const {
    const char* text = find(key);
    hoist_message message{};
    if (text != nullptr &&
        host_->quantity_parse(host_->context, kind, text, &fallback, &message) != HOIST_OK) {
      refuse(key, message.text);
    }
    return fallback;
  }

  [[nodiscard]] std::uint64_t integer(std::string_view key, std::uint64_t fallback,
                                      std::uint64_t most = UINT64_MAX) const {
    if (const char* found = find(key)) {
      const std::string_view text = found;
      const auto [end, error] = std::from_chars(text.begin(), text.end(), fallback);
      if (error != std::errc{} || end != text.end() || fallback > most) {
        refuse(key, '"' + std::string(text) + "\" is not a whole number from 0 to " +
                        std::to_string(most));
      }
    }
    return fallback;
  }

  /// One of `choices`, the first being the fallback.
  [[nodiscard]] std::string_view choice(std::string_view key,
                                        std::initializer_list<std::string_view> choices) const {
    const char* text = find(key);
    if (text == nullptr) return *choices.begin();
    const auto* found = std::find(choices.begin(), choices.end(), text);
    if (found == choices.end()) {
      refuse(key, '"' + std::string(text) + "\" is not one of " + join(choices));
    }
    return *found;
  }

  [[nodiscard]] bool flag(std::string_view key, bool fallback) const {
    if (find(key) == nullptr) return fallback;
    const std::string_view text = choice(key, {"true", "false", "on", "off"});
    return text == "true" || text == "on";
  }

  [[noreturn]] static void refuse(std::string_view key, const std::string& reason) {
    throw Error(HOIST_INVALID_ARGUMENT, std::string(key) + ": " + reason);
  }

 private:
  [[nodiscard]] std::span<const hoist_option> options() const noexcept {
    return {host_->options, host_->option_count};
  }

  [[nodiscard]] const char* find(std::string_view key) const noexcept {
    for (const hoist_option& option : options()) {
      if (key == option.key) return option.value;
    }
    return nullptr;
  }

  static std::string join(std::initializer_list<std::string_view> words) {
    std::string list;
    for (const std::string_view word : words) list.append(list.empty() ? "" : ", ").append(word);
    return list;
  }

  const hoist_host* host_;
};

}  // namespace hoist::plugin
