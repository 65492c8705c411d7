/* What every driver double exports besides its vendor's API, so that tests can steer it. */
#pragma once

#include <stdint.h> /* NOLINT(modernize-deprecated-headers): this is C. */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* Applies "KEY=VALUE,KEY=VALUE", as the double's environment variable does at its first call.
 * Returns null, or what is wrong with the text. Defaults come first:
 *
 *   devices=2                 memory=2GiB for each       max_allocation=0 (no cap)
 *   integrated=off|on         peer=on|off                modules=load|refuse
 *   jitter_us=100             seed=1                     free_memory=exact|constant|fail
 *   hold=off|on               queues start nothing while it is on
 *   leaks=fail|ignore         whether objects alive at exit fail the process
 *   fail=CALL:N:CODE          the Nth call from now returns CODE; every one does if N is 0
 *   lose=DEVICE:N:CODE        the device is lost for good, after N more copies or kernels
 *
 * A double may add settings of its own. */
const char* double_set(const char* settings);

/* Returns to the defaults, revives lost devices, and forgets injected faults and call counts. */
void double_reset(void);

/* The broken contracts since the last call, one a line. Any that nobody takes are printed when the
 * process ends, and make its exit status 70. Text is valid until the thread's next call. */
const char* double_take_violations(void);

/* What has been made and not released, as lines of "KIND: COUNT". */
const char* double_live_objects(void);

/* How often a function has been called, or how many objects of a kind are alive. */
uint64_t double_count(const char* name);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
