// Write a backend in C++: derive from Backend, Device and Stream, let the device also derive from
// each optional group that it has, throw plugin::Error to fail, and export the table:
//
//   const hoist_plugin* hoist_plugin_entry(uint16_t, uint16_t) {
//     return hoist::plugin::table<MyBackend>("mine");
//   }
//
// The contracts are those of plugin.h. Header-only, and nothing here crosses the ABI.
#pragma once

#include "hoist/plugin.h"
#include "hoist/plugin/backend.hpp"
#include "hoist/plugin/error.hpp"
#include "hoist/plugin/groups.hpp"
#include "hoist/plugin/host.hpp"
#include "hoist/plugin/table.hpp"
