#pragma once

/// Marks what libhoist exports; all else is hidden.
#define HOIST_API __attribute__((visibility("default")))
/// Hides a private member of an exported class.
#define HOIST_LOCAL __attribute__((visibility("hidden")))
