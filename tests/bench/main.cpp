#include <cstdio>
#include <exception>

#include "row.hpp"

int main() {
  try {
    hoist::bench::run_suite();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
