// The optional groups as interfaces. A Device has a group by deriving from its interface.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "hoist/plugin.h"
#include "hoist/plugin/backend.hpp"

namespace hoist::plugin {

struct Pinning {
  virtual ~Pinning() = default;
  virtual void* allocate_pinned(std::uint64_t bytes) = 0;
  virtual void free_pinned(void* pointer) noexcept = 0;
};

struct Registration {
  virtual ~Registration() = default;
  virtual void register_range(void* pointer, std::uint64_t bytes, std::uint32_t flags) = 0;
  virtual void unregister_range(void* pointer) noexcept = 0;
};

struct Cache {
  virtual ~Cache() = default;
  virtual void empty_cache() = 0;
};

struct Peer {
  virtual ~Peer() = default;
  virtual void enable_peer(Device& source) = 0;
  /// Never called with 0 bytes.
  virtual void copy_from_peer(Stream& stream, hoist_place to, Device& source, hoist_place from,
                              std::uint64_t bytes) = 0;
};

struct Unified {
  virtual ~Unified() = default;
  virtual std::unique_ptr<Memory> allocate_unified(std::uint64_t bytes) = 0;
};

struct Import {
  virtual ~Import() = default;
  virtual std::unique_ptr<Memory> import_memory(hoist_native native, std::uint64_t bytes) = 0;
  virtual std::unique_ptr<Stream> import_stream(hoist_native native) = 0;
};

class Timestamp : public Object<hoist_timestamp> {};

struct Timing {
  virtual ~Timing() = default;
  virtual std::unique_ptr<Timestamp> record_timestamp(Stream& stream) = 0;
  virtual std::chrono::nanoseconds elapsed(Timestamp& from, Timestamp& to) = 0;
};

class Kernel : public Object<hoist_kernel> {
 public:
  virtual void launch(Stream& stream, const hoist_launch& launch) = 0;
};

class Module : public Object<hoist_module> {
 public:
  virtual Kernel& find(const char* name) = 0;
};

struct Kernels {
  virtual ~Kernels() = default;
  virtual std::unique_ptr<Module> load_module(std::uint32_t format,
                                              std::span<const std::byte> image) = 0;
};

struct Convert {
  virtual ~Convert() = default;
  virtual void prepare_conversion(hoist_dtype to, hoist_dtype from) = 0;
  /// Never called with a count of 0.
  virtual void convert(Stream& stream, const hoist_conversion& conversion) = 0;
};

struct HostCall {
  using Function = void (*)(void* argument, std::int32_t run);
  virtual ~HostCall() = default;
  virtual void call(Stream& stream, Function function, void* argument) = 0;
};

struct Occupy {
  virtual ~Occupy() = default;
  virtual void occupy(Stream& stream, std::chrono::nanoseconds duration) = 0;
};

/// Never called without a byte to copy, or with a pitch shorter than a row.
struct Strided {
  virtual ~Strided() = default;
  virtual void rows_to_device(Stream& stream, hoist_place to, const void* from,
                              hoist_rows rows) = 0;
  virtual void rows_to_host(Stream& stream, void* to, hoist_place from, hoist_rows rows) = 0;
  virtual void rows_on_device(Stream& stream, hoist_place to, hoist_place from,
                              hoist_rows rows) = 0;
};

struct LowRank {
  virtual ~LowRank() = default;
  virtual void prepare_low_rank(hoist_dtype dtype) = 0;
  /// Never called with 0 rows, columns or rank.
  virtual void add_low_rank(Stream& stream, const hoist_low_rank& update) = 0;
};

struct Decode {
  virtual ~Decode() = default;
  virtual void prepare_decoding(std::string_view layout, hoist_dtype to) = 0;
  /// Never called with 0 rows or columns.
  virtual void decode(Stream& stream, const hoist_decoding& decoding) = 0;
};

}  // namespace hoist::plugin
