/* The template behind one simulated link of 500 MB/s: no streams, no pinning, and each copy to the
 * device blocks for its time. The link idles from the end of one call to the start of the next. */
#include <errno.h>
#include <pthread.h>
#include <time.h>

#include "template_entry.h"

enum { NANOSECONDS_PER_BYTE = 2, NANOSECONDS_PER_SECOND = 1000000000 };

static const hoist_plugin* inner;
static hoist_plugin table;
static pthread_mutex_t link_mutex = PTHREAD_MUTEX_INITIALIZER; /* held while the link is busy */

static hoist_status copy_to_device(hoist_device* device, hoist_stream* stream, hoist_place to,
                                   const void* from, uint64_t bytes, hoist_message* message) {
  pthread_mutex_lock(&link_mutex);
  struct timespec end;
  clock_gettime(CLOCK_MONOTONIC, &end);
  const uint64_t nanoseconds = (uint64_t)end.tv_nsec + bytes * NANOSECONDS_PER_BYTE;
  end.tv_sec += (time_t)(nanoseconds / NANOSECONDS_PER_SECOND);
  end.tv_nsec = (long)(nanoseconds % NANOSECONDS_PER_SECOND);

  const hoist_status status = inner->copy_to_device(device, stream, to, from, bytes, message);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) continue;
  pthread_mutex_unlock(&link_mutex);
  return status;
}

__attribute__((constructor)) static void make_table(void) {
  inner = template_entry(HOIST_ABI_MAJOR, HOIST_ABI_MINOR);
  table = *inner;
  table.name = "paced";
  table.copy_to_device = copy_to_device;
}

const hoist_plugin* hoist_plugin_entry(uint16_t abi_major, uint16_t abi_minor) {
  (void)abi_major, (void)abi_minor;
  return &table;
}
