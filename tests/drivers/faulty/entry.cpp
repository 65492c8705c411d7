// The sim plugin with one hook spoilt, as the variable FAULT says.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "hoist/plugin.h"

namespace {

const hoist_plugin* sound;
hoist_plugin spoilt;

void spoil_streams(std::string_view fault) {
  if (fault == "follows_nobody") {
    spoilt.stream_follow = [](auto...) -> hoist_status { return HOIST_OK; };
  } else if (fault == "repeats_ticks") {
    spoilt.stream_mark = [](auto* device, auto* stream, uint64_t* tick, auto* message) {
      const hoist_status status = sound->stream_mark(device, stream, tick, message);
      *tick = 1;
      return status;
    };
  } else if (fault == "never_waits") {
    spoilt.stream_wait = [](auto* device, auto* stream, uint64_t tick, uint64_t /*timeout*/,
                            uint64_t* reached, auto* message) {
      return sound->stream_wait(device, stream, tick, 0, reached, message);
    };
  } else if (fault == "ignores_timeouts") {
    spoilt.stream_wait = [](auto* device, auto* stream, uint64_t tick, uint64_t /*timeout*/,
                            uint64_t* reached, auto* message) {
      return sound->stream_wait(device, stream, tick, UINT64_MAX, reached, message);
    };
  } else if (fault == "downloads_out_of_turn") {
    spoilt.copy_to_host = [](auto* device, auto* /*stream*/, void* to, hoist_place from,
                             uint64_t bytes, auto* message) {
      hoist_stream* own = nullptr;
      hoist_native native{};
      sound->stream_create(device, HOIST_STREAM_TRANSFER, &own, &native, message);
      const hoist_status status = sound->copy_to_host(device, own, to, from, bytes, message);
      sound->stream_destroy(device, own);
      return status;
    };
  } else if (fault == "rounds_offsets") {
    spoilt.copy_on_device = [](auto* device, auto* stream, hoist_place to, hoist_place from,
                               uint64_t bytes, auto* message) {
      from.offset &= ~uint64_t{3};
      return sound->copy_on_device(device, stream, to, from, bytes, message);
    };
  }
}

void spoil_the_rest(std::string_view fault) {
  if (fault == "lacks_a_hook") {
    spoilt.stream_mark = nullptr;
  } else if (fault == "fails_mutely") {
    spoilt.memory_allocate = [](auto* device, uint64_t bytes, auto* memory, auto* native, auto*) {
      hoist_message lost;
      return sound->memory_allocate(device, bytes, memory, native, &lost);
    };
  } else if (fault == "never_frees") {
    spoilt.memory_free = [](auto...) {};
  } else if (fault == "leaks_a_file") {
    spoilt.backend_start = [](auto... arguments) {
      static_cast<void>(open("/dev/null", O_RDONLY));
      return sound->backend_start(arguments...);
    };
  } else if (fault == "ignores_struct_size") {
    spoilt.device_describe = [](auto* backend, uint32_t index, hoist_device_info* info,
                                auto* message) {
      info->stream_domain = 0;
      return sound->device_describe(backend, index, info, message);
    };
  } else if (fault == "chatters") {
    spoilt.device_close = [](auto* device) {
      std::puts("closing");
      sound->device_close(device);
    };
  } else if (fault == "crashes") {
    spoilt.memory_query = [](auto...) { return std::raise(SIGKILL); };
  } else if (fault == "hangs") {
    spoilt.memory_query = [](auto...) { return pause(); };
  } else if (fault == "exits") {
    spoilt.memory_query = [](auto...) -> hoist_status { std::_Exit(0); };
  }
}

}  // namespace

const hoist_plugin* hoist_plugin_entry(uint16_t abi_major, uint16_t abi_minor) {
  void* entry = dlsym(dlopen(SIM_PLUGIN_FILE, RTLD_NOW), "hoist_plugin_entry");
  sound = reinterpret_cast<decltype(&hoist_plugin_entry)>(entry)(abi_major, abi_minor);
  spoilt = *sound;
  spoilt.name = "faulty";
  if (const char* fault = std::getenv("FAULT")) {
    spoil_streams(fault);
    spoil_the_rest(fault);
  }
  return &spoilt;
}
