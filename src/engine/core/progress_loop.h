// The one loop in which an engine waits.
#pragma once

#include <optional>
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
    // True while something can happen for which nobody rings this process's doorbell.
    [[nodiscard]] virtual bool needs_polling() const = 0;

   protected:
    [[nodiscard]] ProgressLoop& loop() const { return loop_; }

   private:
    ProgressLoop& loop_;
  };

  explicit ProgressLoop(Context& context) : context_(context) {}

  // A job has this many ranks on this host, and `is_crowded` if they outnumber its CPUs.
  void share_host(Count ranks, bool is_crowded);

  // Their Rs need CPUs too, and are no ranks.
  void note_slaves() { has_slaves_ = true; }
  // One step of a spin that has lasted for `quiet`.
  void spin_for(Seconds quiet) const;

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
  std::optional<Seconds> delay_of_message();
  Seconds nap_after(Seconds quiet);
  void pause(Seconds quiet, Seconds most);

  Context& context_;
  std::vector<Client*> clients_;
  Seconds moved_at_ = 0;
  std::optional<Seconds> announced_at_;
  Count ranks_on_host_ = 1;
  bool is_crowded_ = false;
  bool has_slaves_ = false;
};

}  // namespace rmpipp
