#ifndef HOIST_TESTS_TEMPLATE_ENTRY_H
#define HOIST_TESTS_TEMPLATE_ENTRY_H

#include <hoist/plugin.h>

/* The hoist_plugin_entry of sdk/template, as the target template_backend renames it. */
const hoist_plugin* template_entry(uint16_t abi_major, uint16_t abi_minor);

#endif
