#include "backend/services.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/cache_folder.hpp"
#include "hoist/error.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/text.hpp"
#include "hoist/units.hpp"

namespace hoist::backend {
namespace {

double parse_quantity(std::uint32_t quantity, const char* text) try {
  switch (quantity) {
    case HOIST_QUANTITY_BYTES: return static_cast<double>(parse_size(text));
    case HOIST_QUANTITY_BYTES_PER_SECOND: return parse_bandwidth(text);
    case HOIST_QUANTITY_SECONDS: return parse_duration(text).count();
    default: throw plugin::Error(HOIST_UNSUPPORTED, "unknown kind of quantity");
  }
} catch (const Error& error) {
  throw plugin::Error(HOIST_INVALID_ARGUMENT, error.what());
}

}  // namespace

Services::Services(std::string backend, std::map<std::string, std::string> options,
                   const Environment& environment)
    : backend_(std::move(backend)),
      log_(environment.log),
      text_(std::move(options)),
      memos_(path_in_cache("memos/" + backend_), "hoist-memos 1", log_) {
  for (const auto& [key, value] : text_) options_.push_back({key.c_str(), value.c_str()});
  host_.struct_size = sizeof host_;
  host_.option_count = static_cast<std::uint32_t>(options_.size());
  host_.options = options_.data();
  host_.context = this;
  host_.threads = environment.threads;
  host_.memory_bytes = environment.memory_bytes;

  host_.log = [](void* context, std::uint32_t level, const char* text) {
    const auto& self = *static_cast<const Services*>(context);
    const auto known = static_cast<LogLevel>(std::min<std::uint32_t>(level, HOIST_LOG_ERROR));
    hoist_message dropped;  // a line that cannot be logged has nowhere else to go
    plugin::guard(&dropped, [&] { self.log_(known, "{}: {}", self.backend_, printable(text)); });
  };
  host_.quantity_parse = [](void*, std::uint32_t quantity, const char* text, double* value,
                            hoist_message* message) {
    return plugin::guard(message, [&] { *value = parse_quantity(quantity, text); });
  };
  host_.memo_read = [](void* context, const char* key) {
    std::uint64_t value = 0;
    hoist_message dropped;  // a memo is only a hint
    plugin::guard(&dropped, [&] {
      const std::string text = static_cast<Services*>(context)->memos_.find(key).value_or("");
      std::from_chars(text.data(), text.data() + text.size(), value);
    });
    return value;
  };
  host_.memo_write = [](void* context, const char* key, std::uint64_t value) {
    hoist_message dropped;
    plugin::guard(&dropped, [&] {
      static_cast<Services*>(context)->memos_.store(key, std::to_string(value));
    });
  };
}

}  // namespace hoist::backend
