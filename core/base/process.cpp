#include "base/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstring>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "base/fail.hpp"
#include "hoist/text.hpp"

namespace hoist {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::size_t longest_report = mib;

struct Pipe {
  Pipe() {
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      fail(ErrorCode::failed, "cannot make a pipe: {}", std::generic_category().message(errno));
    }
  }
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe() {
    close(ends[0]);
    close_writing_end();
  }
  void close_writing_end() {
    if (ends[1] >= 0) close(std::exchange(ends[1], -1));
  }

  std::array<int, 2> ends{};
};

pid_t spawn(const std::filesystem::path& program, std::vector<std::string>& arguments, int report,
            int errors) {
  std::string name = program;
  std::vector<char*> argv{name.data()};
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, report, report_descriptor);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  // In a group of its own, so that what it starts can be killed with it.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error = posix_spawn(&child, name.c_str(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail(ErrorCode::failed, "cannot run {}: {}", printable(name),
         std::generic_category().message(error));
  }
  return child;
}

/// How the child ended, if it has.
std::optional<std::string> reap(pid_t child) {
  int status = 0;
  const pid_t found = waitpid(child, &status, WNOHANG);
  if (found == 0) return std::nullopt;
  if (found < 0) return "ended";
  if (WIFEXITED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  const char* name = sigabbrev_np(WTERMSIG(status));
  return name != nullptr ? fmt::format("was killed by SIG{}", name) : "was killed by a signal";
}

enum class Reading : std::uint8_t { more, nothing, closed };

Reading read_some(int pipe, std::string& into, int milliseconds) {
  pollfd waiting{pipe, POLLIN, 0};
  if (poll(&waiting, 1, milliseconds) <= 0) return Reading::nothing;
  std::array<char, 4096> block{};
  const ssize_t count = read(pipe, block.data(), block.size());
  if (count <= 0 || into.size() > longest_report) return Reading::closed;
  into.append(block.data(), static_cast<std::size_t>(count));
  return Reading::more;
}

}  // namespace

// The end of the pipe is no sign of the end of the child, nor the reverse: a driver may close
// descriptors, or pass them to a daemon.
ChildOutcome run_child(const std::filesystem::path& program, std::vector<std::string> arguments,
                       Seconds timeout) {
  Pipe pipe;
  Pipe errors;
  const pid_t child = spawn(program, arguments, pipe.ends[1], errors.ends[1]);
  pipe.close_writing_end();
  errors.close_writing_end();

  ChildOutcome outcome;
  const auto read_errors = [&] {
    while (read_some(errors.ends[0], outcome.errors, 0) == Reading::more) {
    }
    outcome.errors.erase(
        0, outcome.errors.size() - std::min<std::size_t>(outcome.errors.size(), 4096));
  };
  auto deadline = Clock::now() + timeout;
  std::optional<std::string> ending;
  while (!(ending = reap(child))) {
    if (Clock::now() >= deadline) {
      if (std::exchange(outcome.timed_out, true)) break;  // stuck in the kernel
      kill(-child, SIGKILL);
      deadline = Clock::now() + 1s;
    }
    read_errors();
    if (read_some(pipe.ends[0], outcome.report, 10) == Reading::closed) {
      std::this_thread::sleep_for(200us);
    }
  }
  while (read_some(pipe.ends[0], outcome.report, 0) == Reading::more) {
  }
  read_errors();
  outcome.ending = ending.value_or("could not be killed");
  return outcome;
}

void become_disposable() {
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CORE, &none);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // A parent that ended before that call sends no signal, but has left the pipe without a reader.
  pollfd report{report_descriptor, 0, 0};
  if (poll(&report, 1, 0) > 0 && (report.revents & POLLERR) != 0) _exit(1);
}

void report_and_exit(const std::string& report) {
  for (std::size_t done = 0; done < report.size();) {
    const ssize_t count = write(report_descriptor, report.data() + done, report.size() - done);
    if (count < 0 && errno != EINTR) _exit(1);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
  _exit(0);
}

}  // namespace hoist
