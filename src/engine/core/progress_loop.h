// The one loop in which an engine waits.
#pragma once

#include <vector>

#include "engine/core/context.h"

namespace rmpipp {

class ProgressLoop {
 public:
  // It takes part in each turn for as long as it lives.
  class Client {
   public:
    explicit Client(ProgressLoop& loop);
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    virtual ~Client();

    // True if more than the detector's traffic moved.
    virtual bool advance() = 0;
    // Called only when the current wait has just been found unmet, or when there is none: a state
    // must not count a message as received and still wait for it.
    virtual void tend() {}
    // True while other ranks need this one for something that it has sent.
    [[nodiscard]] virtual bool is_needed() const { return false; }

   private:
    ProgressLoop& loop_;
  };

  explicit ProgressLoop(Context& context) : context_(context) {}

  bool advance();
  void tend();
  // Turns until `done`, and calls `check` after each turn in vain. False if patience ran out.
  bool run(CurrentWait& wait, const Condition& done, const std::function<void()>& check,
           Seconds patience);
  // Turns for as long as others need this rank and take what it has for them.
  void serve_others();

  // Since anything moved.
  [[nodiscard]] Seconds quiet() const { return context_.clock.now() - moved_at_; }

 private:
  void pause(Seconds quiet, Seconds most);

  Context& context_;
  std::vector<Client*> clients_;
  Seconds moved_at_ = 0;
};

}  // namespace rmpipp
