// The release that these headers belong to. docs/compatibility.md says what a later one keeps.
#pragma once

#define HOIST_VERSION_MAJOR 1
#define HOIST_VERSION_MINOR 0
#define HOIST_VERSION_PATCH 0
