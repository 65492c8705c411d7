// A plugin instance as a case uses it. Calls that must succeed are checked here, and whatever a
// case made is released in a lawful order however the case ends.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <string_view>

#include "check.hpp"

namespace hoist::conformance {

/// How long anything may take that a sound backend does in milliseconds.
inline constexpr std::chrono::nanoseconds deadline = std::chrono::seconds(20);

struct Block {
  hoist_memory* memory = nullptr;
  hoist_native native{};

  [[nodiscard]] hoist_place at(std::uint64_t offset = 0) const { return {memory, offset}; }
};

struct Stream {
  const hoist_plugin* plugin = nullptr;
  hoist_device* device = nullptr;
  hoist_stream* handle = nullptr;
  hoist_native native{};

  void upload(hoist_place to, Bytes from) const;
  void download(Bytes to, hoist_place from) const;
  void copy(hoist_place to, hoist_place from, std::uint64_t bytes) const;
  void follow(const Stream& leader, std::uint64_t tick) const;
  [[nodiscard]] std::uint64_t mark() const;
  /// The latest tick reached.
  [[nodiscard]] std::uint64_t wait(std::uint64_t tick, std::chrono::nanoseconds timeout) const;
  /// Fails if the deadline passes first.
  void reach(std::uint64_t tick) const;
  void finish() const { reach(mark()); }
};

class Session;

/// An open device. Its functions may be called from several threads.
class Device {
 public:
  Device(Session& session, std::uint32_t index);

  /// Null if the device lacks the group.
  template <class Group>
  [[nodiscard]] const Group* find(std::uint32_t id) const {
    return static_cast<const Group*>(group(id));
  }
  /// Skips the case if the device lacks the group.
  template <class Group>
  [[nodiscard]] const Group& need(std::uint32_t id) const {
    return *static_cast<const Group*>(needed_group(id));
  }
  /// Checks the table before it returns it.
  [[nodiscard]] const void* group(std::uint32_t id) const;

  Block allocate(std::uint64_t bytes);
  Stream create_stream(std::uint32_t purpose = HOIST_STREAM_COMPUTE);
  /// Page-aligned, and filled from `seed`. `pinned` is pageable too if the device cannot pin.
  Bytes pageable(std::uint64_t bytes, std::uint64_t seed = 0);
  Bytes pinned(std::uint64_t bytes, std::uint64_t seed = 0);

  // Take what a case got from a hook itself.
  void own(const Block& block);
  Stream own(hoist_stream* stream, hoist_native native = {});

  /// Queues some milliseconds of work, so that whatever fails to wait for the stream is early.
  void delay(const Stream& stream);
  /// Sends bytes to the block and back.
  void check_block(const Block& block, std::uint64_t bytes, std::string_view rule,
                   std::string_view what);
  /// Makes a block and a stream, and uses them.
  void check_usable(std::string_view rule, std::string_view what);

  const hoist_plugin& plugin;
  const hoist_device_info info;
  hoist_device* handle = nullptr;

 private:
  [[nodiscard]] const void* needed_group(std::uint32_t id) const;

  Session& session_;
  std::once_flag ballast_made_;
  Bytes ballast_;
  Block ballast_block_;
};

class Session {
 public:
  /// Starts an instance, after checking the plugin's table.
  explicit Session(const Target& given);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] hoist_device_info describe(std::uint32_t index) const;
  /// The target's device, opened at the first call.
  Device& device() { return open(target.device); }
  /// Another device, with the same `domain` if one is named. Skips the case if there is none.
  Device& other_device(std::uint32_t hoist_device_info::* domain = nullptr);

  /// Has `release` called at the end: streams first, then all else, newest first.
  void keep(const void* handle, std::function<void()> release, bool is_stream = false);
  /// Releases one thing now.
  void release(const void* handle);
  /// Releases everything, and closes the devices.
  void close_devices();

  const Target& target;
  hoist_plugin hooks{};  ///< the plugin's own, or those that give a blocking one its streams
  hoist_backend* backend = nullptr;
  std::uint32_t device_count = 0;

 private:
  struct Kept {
    const void* handle;
    std::function<void()> release;
  };

  Device& open(std::uint32_t index);

  std::map<std::uint32_t, Device> devices_;
  std::mutex mutex_;  // guards the two lists
  std::list<Kept> streams_;
  std::list<Kept> others_;
};

}  // namespace hoist::conformance
