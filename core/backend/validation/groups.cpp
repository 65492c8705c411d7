// The layer's optional groups. Modules, kernels and timestamps keep the plugin's own handles.
#include <array>
#include <memory>
#include <vector>

#include "backend/abi_dtype.hpp"
#include "backend/validation/wrapped.hpp"
#include "hoist/plugin/resized.hpp"

namespace hoist::backend::validation {
namespace {

/// For a hook that names neither a block nor a stream.
template <auto Group, auto Hook, class Result, class... Args>
Result pass_on(hoist_device* handle, Args... args) {
  const Wrapped& device = Wrapped::of(handle);
  return (device.groups.*Group.*Hook)(device.inner, args...);
}

/// Empty for a dtype that the plugin will refuse.
Span elements(hoist_dtype dtype, std::uint64_t rows, std::uint64_t columns = 1) {
  for (const auto& [ours, theirs] : abi_dtypes) {
    if (theirs == dtype) return {.bytes = product(product(rows, columns), bits_of(ours) / 8)};
  }
  return {};
}

constexpr hoist_group_pinning pinning{
    sizeof pinning,
    [](hoist_device* handle, std::uint64_t bytes, void** pointer, hoist_message* message) {
      const Wrapped& device = Wrapped::of(handle);
      const hoist_status status =
          device.groups.pinning.pinned_allocate(device.inner, bytes, pointer, message);
      if (status != HOIST_OK) return status;
      return plugin::guard(message, [&] {
        device.validator.add_pinned(device.call("pinned_allocate"), *pointer, bytes);
      });
    },
    [](hoist_device* handle, void* pointer) {
      Wrapped& device = Wrapped::of(handle);
      device.free(device.validator.release_pinned(device.call("pinned_free"), pointer),
                  [&device, pointer] { device.groups.pinning.pinned_free(device.inner, pointer); });
    }};

constexpr hoist_group_registration registration{
    sizeof registration,
    [](hoist_device* handle, void* pointer, std::uint64_t bytes, std::uint32_t flags,
       hoist_message* message) {
      const Wrapped& device = Wrapped::of(handle);
      const hoist_status status =
          device.groups.registration.range_register(device.inner, pointer, bytes, flags, message);
      if (status != HOIST_OK) return status;
      return plugin::guard(message, [&] {
        device.validator.add_registered(device.call("range_register"), pointer, bytes);
      });
    },
    // The memory is its owner's to free next, so this cannot be put off.
    [](hoist_device* handle, void* pointer) {
      const Wrapped& device = Wrapped::of(handle);
      const auto state =
          device.validator.release_registered(device.call("range_unregister"), pointer);
      if (state == Validator::State::not_live) return;
      device.groups.registration.range_unregister(device.inner, pointer);
    }};

constexpr hoist_group_cache cache{sizeof cache,
                                  pass_on<&Groups::cache, &hoist_group_cache::cache_empty>};

constexpr hoist_group_peer peer{
    sizeof peer,
    [](hoist_device* handle, hoist_device* source, hoist_message* message) {
      const Wrapped& device = Wrapped::of(handle);
      return device.groups.peer.peer_enable(device.inner, Wrapped::of(source).inner, message);
    },
    [](hoist_device* handle, hoist_stream* stream, hoist_place to, hoist_device* source,
       hoist_place from, std::uint64_t bytes, hoist_message* message) {
      Wrapped& device = Wrapped::of(handle);
      const std::array operands{Operand{&to, {.bytes = bytes}, true},
                                Operand{&from, {.bytes = bytes}}};
      return device.queue("peer_copy", stream, operands, message, [&](hoist_stream* own) {
        return device.groups.peer.peer_copy(device.inner, own, to, Wrapped::of(source).inner, from,
                                            bytes, message);
      });
    }};

constexpr hoist_group_unified unified{
    sizeof unified, [](hoist_device* handle, auto... rest) {
      Wrapped& device = Wrapped::of(handle);
      return device.add_block("unified_allocate", device.groups.unified.unified_allocate, rest...);
    }};

// An imported block may be one of several for the same memory, so it is not known by its address.
constexpr hoist_group_import imports{
    sizeof imports,
    [](hoist_device* handle, hoist_native native, std::uint64_t bytes, hoist_memory** memory,
       hoist_message* message) {
      const Wrapped& device = Wrapped::of(handle);
      const hoist_status status =
          device.groups.import.memory_import(device.inner, native, bytes, memory, message);
      if (status != HOIST_OK) return status;
      return plugin::guard(message, [&] {
        *memory = device.validator.add_block(device.call("memory_import"), *memory, bytes, nullptr);
      });
    },
    [](hoist_device* handle, hoist_native native, hoist_stream** stream, hoist_message* message) {
      Wrapped& device = Wrapped::of(handle);
      const hoist_status status =
          device.groups.import.stream_import(device.inner, native, stream, message);
      if (status != HOIST_OK) return status;
      return plugin::guard(message,
                           [&] { *stream = device.add_stream(*stream, HOIST_STREAM_COMPUTE); });
    }};

constexpr hoist_group_timing timing{
    sizeof timing,
    [](hoist_device* handle, hoist_stream* stream, hoist_timestamp** timestamp,
       hoist_message* message) {
      const Wrapped& device = Wrapped::of(handle);
      return relay(message, [&] {
        hoist_stream* own = device.validator.unwrap("timestamp_record", stream);
        return device.groups.timing.timestamp_record(device.inner, own, timestamp, message);
      });
    },
    pass_on<&Groups::timing, &hoist_group_timing::timestamp_elapsed>,
    pass_on<&Groups::timing, &hoist_group_timing::timestamp_free>};

// Nothing says which of its arguments a kernel writes, so each counts as read.
hoist_status launch_kernel(hoist_device* handle, hoist_stream* stream, hoist_kernel* kernel,
                           const hoist_launch* given, hoist_message* message) {
  Wrapped& device = Wrapped::of(handle);
  return relay(message, [&] {
    hoist_launch launch = plugin::resized(given);
    std::vector arguments(launch.arguments, launch.arguments + launch.argument_count);
    launch.arguments = arguments.data();
    std::vector<Operand> operands;
    for (hoist_argument& argument : arguments) {
      if (argument.place.memory == nullptr) continue;
      operands.push_back({&argument.place, {.bytes = std::exchange(argument.value_bytes, 0)}});
    }
    return device.queue("kernel_launch", stream, operands, message, [&](hoist_stream* own) {
      return device.groups.kernels.kernel_launch(device.inner, own, kernel, &launch, message);
    });
  });
}

constexpr hoist_group_kernels kernels{
    sizeof kernels, pass_on<&Groups::kernels, &hoist_group_kernels::module_load>,
    pass_on<&Groups::kernels, &hoist_group_kernels::module_unload>,
    pass_on<&Groups::kernels, &hoist_group_kernels::kernel_find>, launch_kernel};

constexpr hoist_group_convert conversions{
    sizeof conversions, pass_on<&Groups::convert, &hoist_group_convert::convert_prepare>,
    [](hoist_device* handle, hoist_stream* stream, const hoist_conversion* given,
       hoist_message* message) {
      Wrapped& device = Wrapped::of(handle);
      hoist_conversion job = plugin::resized(given);
      const std::array operands{Operand{&job.to, elements(job.to_dtype, job.count), true},
                                Operand{&job.from, elements(job.from_dtype, job.count)}};
      return device.queue("convert_run", stream, operands, message, [&](hoist_stream* own) {
        return device.groups.convert.convert_run(device.inner, own, &job, message);
      });
    }};

/// A host function. That it runs tells the host that all before it has finished.
struct Witness {
  static void run(void* self, std::int32_t should_run) {
    const std::unique_ptr<Witness> witness(static_cast<Witness*>(self));
    witness->validator.finished(witness->before);
    witness->function(witness->argument, should_run);
  }

  Validator& validator;
  Clock before;
  void (*function)(void*, std::int32_t);
  void* argument;
};

constexpr hoist_group_host_call host_call{
    sizeof host_call,
    [](hoist_device* handle, hoist_stream* stream, void (*function)(void*, std::int32_t),
       void* argument, hoist_message* message) {
      Wrapped& device = Wrapped::of(handle);
      return device.queue("stream_call", stream, {}, message, [&](hoist_stream* own) {
        std::unique_ptr<Witness> witness(
            new Witness{device.validator, device.validator.clock_of(stream), function, argument});
        const hoist_status status = device.groups.host_call.stream_call(
            device.inner, own, Witness::run, witness.get(), message);
        if (status == HOIST_OK) std::ignore = witness.release();  // now Witness::run's
        return status;
      });
    }};

constexpr hoist_group_occupy occupy{
    sizeof occupy, [](hoist_device* handle, hoist_stream* stream, std::uint64_t nanoseconds,
                      hoist_message* message) {
      Wrapped& device = Wrapped::of(handle);
      return device.queue("stream_occupy", stream, {}, message, [&](hoist_stream* own) {
        return device.groups.occupy.stream_occupy(device.inner, own, nanoseconds, message);
      });
    }};

constexpr hoist_group_strided strided{
    sizeof strided,
    [](hoist_device* handle, auto... rest) {
      Wrapped& device = Wrapped::of(handle);
      return device.copy("rows_to_device", device.groups.strided.rows_to_device, rest...);
    },
    [](hoist_device* handle, auto... rest) {
      Wrapped& device = Wrapped::of(handle);
      return device.copy("rows_to_host", device.groups.strided.rows_to_host, rest...);
    },
    [](hoist_device* handle, auto... rest) {
      Wrapped& device = Wrapped::of(handle);
      return device.copy("rows_on_device", device.groups.strided.rows_on_device, rest...);
    }};

constexpr hoist_group_low_rank low_rank{
    sizeof low_rank, pass_on<&Groups::low_rank, &hoist_group_low_rank::low_rank_prepare>,
    [](hoist_device* handle, hoist_stream* stream, const hoist_low_rank* given,
       hoist_message* message) {
      Wrapped& device = Wrapped::of(handle);
      hoist_low_rank job = plugin::resized(given);
      const std::array operands{
          Operand{&job.weight, elements(job.dtype, job.rows, job.columns), true},
          Operand{&job.up, elements(HOIST_DTYPE_F32, job.rows, job.rank)},
          Operand{&job.down, elements(HOIST_DTYPE_F32, job.rank, job.columns)}};
      return device.queue("low_rank_add", stream, operands, message, [&](hoist_stream* own) {
        return device.groups.low_rank.low_rank_add(device.inner, own, &job, message);
      });
    }};

constexpr hoist_group_decode decodings{
    sizeof decodings, pass_on<&Groups::decode, &hoist_group_decode::decode_prepare>,
    [](hoist_device* handle, hoist_stream* stream, const hoist_decoding* given,
       hoist_message* message) {
      Wrapped& device = Wrapped::of(handle);
      hoist_decoding job = plugin::resized(given);
      const auto read = [](hoist_part& part) {
        return Operand{&part.place, {.bytes = part.bytes}};
      };
      const std::array operands{
          Operand{&job.to, elements(job.to_dtype, job.rows, job.columns), true}, read(job.data),
          read(job.scales[0]), read(job.scales[1])};
      return device.queue("decode_run", stream, operands, message, [&](hoist_stream* own) {
        return device.groups.decode.decode_run(device.inner, own, &job, message);
      });
    }};

}  // namespace

const void* find_group(hoist_device* device, std::uint32_t id) {
  const Capabilities& has = Wrapped::of(device).groups.capabilities;
  const auto only_if = [](bool is_there, const void* table) { return is_there ? table : nullptr; };
  switch (id) {
    case HOIST_GROUP_PINNING: return only_if(has.pinning, &pinning);
    case HOIST_GROUP_REGISTRATION: return only_if(has.registration, &registration);
    case HOIST_GROUP_CACHE: return only_if(has.empty_cache, &cache);
    case HOIST_GROUP_PEER: return only_if(has.peer_copy, &peer);
    case HOIST_GROUP_UNIFIED: return only_if(has.unified_memory, &unified);
    case HOIST_GROUP_IMPORT: return only_if(has.import, &imports);
    case HOIST_GROUP_TIMING: return only_if(has.timing, &timing);
    case HOIST_GROUP_KERNELS: return only_if(has.kernels, &kernels);
    case HOIST_GROUP_CONVERT: return only_if(has.convert, &conversions);
    case HOIST_GROUP_HOST_CALL: return only_if(has.host_functions, &host_call);
    case HOIST_GROUP_OCCUPY: return only_if(has.occupy, &occupy);
    case HOIST_GROUP_STRIDED: return only_if(has.strided_copy, &strided);
    case HOIST_GROUP_LOW_RANK: return only_if(has.low_rank, &low_rank);
    case HOIST_GROUP_DECODE: return only_if(has.decode, &decodings);
    default: return nullptr;
  }
}

}  // namespace hoist::backend::validation
