#pragma once

/// Marks what libhoist exports; all else is hidden.
#define HOIST_API __attribute__((visibility("default")))
