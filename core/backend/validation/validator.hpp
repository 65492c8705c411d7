#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "backend/validation/ledger.hpp"
#include "backend/validation/order.hpp"
#include "base/log.hpp"
#include "hoist/plugin.h"

namespace hoist::backend::validation {

/// A call of a hook.
struct Call {
  std::string_view hook;
  std::string_view device;  ///< its id
};

/// Memory that a call names: a place, or else the host's.
struct Operand {
  hoist_place* place = nullptr;
  Span span{};  ///< from that place on, or in addresses
  bool writes = false;
};

/// Checks the calls to all backends of one runtime, since they share the host's memory.
///
/// Blocks and streams are known outside by handles that it makes up, so that a stale one can be
/// named. Each fault is logged, and thrown unless the call releases something. After a fault,
/// `admit` throws for good: the core retries or passes over some failures, and must not hide this.
class Validator {
 public:
  explicit Validator(Log log) : log_(std::move(log)) {}

  /// How memory stood when it was released.
  enum class State : std::uint8_t { idle, in_use, not_live };

  /// `address` is where the host finds the block, or null.
  hoist_memory* add_block(Call call, hoist_memory* inner, std::uint64_t bytes, const void* address);
  /// Turns the handle into the plugin's own.
  State release_block(Call call, hoist_memory*& block);
  void add_pinned(Call call, const void* pointer, std::uint64_t bytes);
  State release_pinned(Call call, const void* pointer);
  void add_registered(Call call, const void* pointer, std::uint64_t bytes);
  State release_registered(Call call, const void* pointer);

  hoist_stream* add_stream(Call call, hoist_stream* inner, std::string_view name);
  /// Null if it was not live. Its work counts as finished only after `closed`.
  hoist_stream* release_stream(Call call, hoist_stream* stream);
  void closed(hoist_stream* stream);
  /// The plugin's own handle.
  hoist_stream* unwrap(std::string_view hook, hoist_stream* stream);

  struct Ticket {
    hoist_stream* inner;
    std::uint64_t position;
  };
  /// Notes work that is about to be queued, and turns its places into the plugin's own.
  Ticket admit(std::string_view hook, hoist_stream* stream, std::span<const Operand> operands);
  /// The plugin has refused it.
  void withdraw(hoist_stream* stream, const Ticket& ticket);
  /// Checks what a host thread is about to do.
  void admit_on_host(std::string_view action, const Use& use);

  // These are told after the plugin, so that a mark never seems to cover less than it does.
  void marked(hoist_stream* stream, std::uint64_t tick);
  void followed(hoist_stream* stream, hoist_stream* leader, std::uint64_t tick);
  void reached(hoist_stream* stream, std::uint64_t tick);
  /// All that the stream holds now, for `finished`.
  Clock clock_of(hoist_stream* stream);
  void finished(const Clock& clock);

 private:
  struct Block {
    hoist_memory* inner;
    Use whole;
    std::string origin;
  };
  struct Stream {
    hoist_stream* inner;
    std::string backend;
    std::string name;
  };

  // These need the mutex.
  const Stream& live_stream(std::string_view hook, hoist_stream* stream);
  Use resolve(const std::string& name, const Operand& operand);
  void require_inside(const std::string& name, const Use& use, const Block& block);
  void require_order(Id stream, const std::string& name, const Use& use);
  template <class Key>
  State release(Ledger<Key, Block>& ledger, const Key& key, Call call, const std::string& what,
                std::string_view backend = {});
  void report(const std::string& fault);
  [[noreturn]] void refuse(const std::string& fault);

  const Log log_;
  std::mutex mutex_;  // guards all below; nothing but the log is called under it
  Order order_;
  Id last_block_ = 0;
  Id last_stream_ = 0;
  Ledger<Id, Block> blocks_;
  Ledger<Id, Stream> streams_;
  Ledger<std::uint64_t, Block> pinned_;                              // by address
  Ledger<std::pair<std::string, std::uint64_t>, Block> registered_;  // by device and address
  std::string first_fault_;
};

}  // namespace hoist::backend::validation
