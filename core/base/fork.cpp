#include "base/fork.hpp"

#include <pthread.h>

#include "base/fail.hpp"

namespace hoist {

Birthplace::Birthplace() {
  static const int status = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  if (status != 0) fail(ErrorCode::out_of_memory, "cannot register a handler for fork");
}

void Birthplace::refuse() {
  fail(ErrorCode::invalid_argument,
       "a runtime cannot be used in the child of a fork; create a new one there");
}

}  // namespace hoist
