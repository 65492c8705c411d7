// hoist-probe: the child process in which libhoist tries a plugin. Not for use by hand.
#include <cstddef>
#include <cstdio>

#include "backend/probe.hpp"

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("hoist-probe is run by Hoist itself; to test a plugin, use hoist conform\n", stderr);
    return 2;
  }
  hoist::backend::Probe::run_as_child({argv + 1, static_cast<std::size_t>(argc - 1)});
}
