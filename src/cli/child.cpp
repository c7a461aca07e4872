#include "cli/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

#include <fmt/format.h>

#include "base/text.hpp"

namespace ratewell::cli {
namespace {

std::atomic<pid_t> signals_go_to = 0;

void pass_on(int signal, siginfo_t* info, void* /*context*/) {
  // A terminal sends its signals to the command as well.
  const pid_t pid = signals_go_to;
  if (info->si_code != SI_KERNEL && pid > 0) kill(pid, signal);
}

sigset_t only_child_signal() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGCHLD);
  return set;
}

[[noreturn]] void become(std::vector<std::string> command, int gate) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  char go = 0;
  if (::read(gate, &go, 1) != 1) _exit(0);
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execvp(arguments[0], arguments.data());
  const int error = errno;
  fmt::print(stderr, "ratewell: cannot run {}: {}\n", quote(command[0]),
             std::generic_category().message(error));
  _exit(error == ENOENT ? 127 : 126);
}

}  // namespace

Child::Child(const std::vector<std::string>& command) {
  // Where it is ignored, the status would be lost.
  (void)std::signal(SIGCHLD, SIG_DFL);
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) == 0) pid_ = fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), "cannot start a process");
  close(ends[pid_ == 0 ? 1 : 0]);
  if (pid_ == 0) become(command, ends[0]);
  gate_ = ends[1];
  const sigset_t blocked = only_child_signal();
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

Child::~Child() {
  close(gate_);
  if (pid_ > 0) waitpid(pid_, nullptr, 0);
}

// NOLINTNEXTLINE(readability-make-member-function-const): it changes the process that it stands for
void Child::start() {
  signals_go_to = pid_;
  struct sigaction action{};
  action.sa_sigaction = pass_on;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaction(signal, &action, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
  // If it has been killed meanwhile, its status will say so.
  [[maybe_unused]] const auto written = write(gate_, "", 1);
}

std::optional<int> Child::wait_for(std::chrono::seconds longest) {
  const sigset_t awaited = only_child_signal();
  const timespec timeout{longest.count(), 0};
  sigtimedwait(&awaited, nullptr, &timeout);
  int status = 0;
  if (waitpid(pid_, &status, WNOHANG) != pid_) return std::nullopt;
  signals_go_to = pid_ = 0;
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace ratewell::cli
