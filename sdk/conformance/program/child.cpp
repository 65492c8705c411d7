#include "child.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>
#include <system_error>
#include <thread>

namespace hoist::conformance {
namespace {

std::optional<int> await_exit(pid_t child, std::chrono::duration<double> limit) {
  const auto start = std::chrono::steady_clock::now();
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() - start > limit) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return status;
}

std::string mishap_of(pid_t child, std::chrono::duration<double> limit) {
  const std::optional<int> status = await_exit(child, limit);
  if (!status) {
    kill(child, SIGKILL);
    await_exit(child, std::chrono::seconds(5));  // one stuck inside a driver may never die
    return "it hung, and was killed at the deadline";
  }
  if (WIFSIGNALED(*status)) return std::string("it crashed: ") + strsignal(WTERMSIG(*status));
  const int code = WEXITSTATUS(*status);
  return code == 0 ? "" : "it exited with status " + std::to_string(code);
}

}  // namespace

Ending run_child(std::vector<std::string> arguments, std::chrono::duration<double> limit) {
  const int file = memfd_create("answer", MFD_CLOEXEC);
  if (file < 0) throw std::system_error(errno, std::generic_category(), "memfd_create");
  std::vector<char*> pointers(arguments.size() + 1);
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    pointers[index] = arguments[index].data();
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, file, answer_file);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  std::signal(SIGCHLD, SIG_DFL);  // if it came ignored, the status would be lost
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/proc/self/exe", &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);

  Ending ending;
  if (error == 0) ending.mishap = mishap_of(child, limit);
  std::array<char, 4096> text{};
  const ssize_t length = pread(file, text.data(), text.size(), 0);
  close(file);
  if (error != 0) throw std::system_error(error, std::generic_category(), "posix_spawn");
  if (length > 0) ending.answer.assign(text.data(), static_cast<std::size_t>(length));
  return ending;
}

}  // namespace hoist::conformance
