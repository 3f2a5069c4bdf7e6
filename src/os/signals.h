#pragma once

#include <atomic>
#include <csignal>
#include <cstdint>
#include <initializer_list>

namespace rmpipp {

// A bit for each signal that has come and that R is yet to look at. Any ends a map's wait.
inline std::atomic<std::uint32_t> noted_signals{0};

// A scheduler warns of the time limit by these, and mpirun passes them on to all ranks. Unlike
// SIG_IGN, a handler leaves the programs that this one starts as they are.
inline void outlive_user_signals() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGUSR1, SIGUSR2}) sigaction(signal, &action, nullptr);
}

// For starting a thread, which inherits the mask. Signals are for the program's own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace rmpipp
