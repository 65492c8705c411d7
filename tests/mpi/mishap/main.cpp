// Jobs of two ranks in which something goes wrong with a whole process. The argument says what.
#include <hoist/mpi.hpp>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <future>
#include <stdexcept>
#include <string_view>

namespace {

void go_wrong(std::string_view mishap, const hoist::mpi::Job& job) {
  if (job.rank() == 1) {
    if (mishap == "killed") std::raise(SIGKILL);
    if (mishap == "stuck") throw std::runtime_error("no luck");
  } else if (mishap == "stuck") {
    std::promise<void> never;
    never.get_future().wait();
  }
  std::printf("met %zu ranks\n", job.exchange("").size());
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mishap = argc > 1 ? argv[1] : "";
  const bool initialises = mishap == "funneled";
  int level = 0;
  if (initialises) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &level);
  int status = EXIT_SUCCESS;
  try {
    const hoist::Runtime runtime{hoist::Config()};
    for (int job = 0; job < (mishap == "twice" ? 2 : 1); ++job) {
      hoist::mpi::run(runtime, std::bind_front(go_wrong, mishap),
                      {.patience = hoist::Seconds(0.1)});
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "caught: %s\n", error.what());
    status = EXIT_FAILURE;
  }
  std::fflush(stdout);
  if (initialises) MPI_Finalize();
  return status;
}
