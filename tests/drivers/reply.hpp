#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "suite/session.hpp"

namespace hoist::drivers {

/// Whether a hook answered with that status, and a message that has those words.
inline testing::AssertionResult says(const conformance::Reply& reply, hoist_status status,
                                     std::string_view words) {
  return testing::AssertionResult(reply.status == status &&
                                  reply.text.find(words) != std::string::npos)
         << "status " << reply.status << ": " << reply.text;
}

}  // namespace hoist::drivers
