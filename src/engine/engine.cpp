#include "engine/engine.h"

#include <algorithm>
#include <cstdlib>
#include <new>

#include "diagnose/explain.h"
#include "engine/pool/spawn_notice.h"

namespace rmpipp {
namespace {

class BusyScope {
 public:
  explicit BusyScope(bool& flag) : flag_(flag) { flag_ = true; }
  BusyScope(const BusyScope&) = delete;
  BusyScope& operator=(const BusyScope&) = delete;
  ~BusyScope() { flag_ = false; }

 private:
  bool& flag_;
};

Waiter& start_home(Jobs& jobs, Communicators& comms, Origination origination) {
  std::shared_ptr<Communicator> world = jobs.start(origination);
  comms.add(kWorld, std::move(world),
            origination == Origination::launched ? &jobs.home() : nullptr);
  return jobs.home().waiter();
}

// Without the errors that the reply's own fault quotes.
std::vector<Notice> take_notices(std::vector<Notice>& notices, const Fault* fault) {
  const auto is_quoted = [fault](const Notice& notice) {
    return notice.kind == NoticeKind::error && fault->ranks.contains(notice.rank);
  };
  if (fault != nullptr && fault->kind == FaultKind::slave_error) {
    notices.erase(std::remove_if(notices.begin(), notices.end(), is_quoted), notices.end());
  }
  return std::exchange(notices, {});
}

}  // namespace

Tuning Tuning::from_environment() {
  Tuning tuning;
  const char* chunk_size = std::getenv("RMPIPP_CHUNK_SIZE");
  if (const auto wanted = std::strtoull(chunk_size != nullptr ? chunk_size : "", nullptr, 10)) {
    tuning.chunk_size = std::min<std::uint64_t>(wanted, kLargestChunk);
  }
  const char* detector = std::getenv("RMPIPP_DETECTOR");
  tuning.has_detector = detector == nullptr || std::string_view(detector) != "0";
  return tuning;
}

Engine::Engine(Host& host, Origination origination, const Limits& limits, Tuning tuning)
    : context_{&host, tuning, {}, {{}, {}, limits, {}}},
      transfers_(context_, loop_, start_home(jobs_, comms_, origination)) {}

void Engine::poll() {
  const BusyScope busy(busy_);
  context_.clock.tick();
  loop_.advance();
  loop_.tend();
}

std::optional<Open> Engine::join_pool() {
  std::optional<Open> open = pools_.join();
  if (open) context_.call.limits = open->limits;
  return open;
}

void Engine::begin_call(Request& request) {
  Call& call = context_.call;
  const Seconds before = context_.clock.now();
  const Seconds now = context_.clock.tick();
  if (context_.tuning.has_detector) history_.record(request, context_.clock.real());
  call.name = std::move(request.call);
  call.site = std::move(request.site);
  call.waited = 0;
  call.has_old_limits = !request.limits && is_frequent(request.action);
  if (request.limits) {
    call.limits = *request.limits;
    for (const auto& job : jobs_.all()) job->set_budget(call.limits.buffer);
  }
  // A caller that polls only to redraw a progress bar is still in the same wait.
  const bool resumes =
      std::exchange(call.goes_on, false) && is_one_of<AwaitReplies>(request.action);
  if (resumes && now - before < 0.1) return;
  call.clock = {after(call.clock.id), now};
  call.set_deadlines();
}

// NOLINTNEXTLINE(readability-function-size): a table, with one short entry for each request
void Engine::dispatch(Request& request, Reply& reply) {
  Payloads& payloads = request.payloads;
  Job& home = jobs_.home();
  const auto comm = [this](CommNumber number) -> Communicator& { return *comms_.at(number).comm; };
  const auto commanded = [this](CommNumber number) -> Job& {
    return comms_.commanded(number).first;
  };
  const Cases run{
      [&](Send& send) {
        transfers_.finish(*Transfers::start(comm(send.comm), send, std::move(payloads)));
      },
      [&](StartSend& send) {
        return transfers_.issue(Transfers::start(comm(send.comm), send, std::move(payloads)));
      },
      [&](Receive& receive) {
        return only(transfers_.finish(*Transfers::start(comm(receive.comm), receive)));
      },
      [&](StartReceive& receive) {
        return transfers_.issue(Transfers::start(comm(receive.comm), receive));
      },
      [&](Probe& probe) { return transfers_.probe(comm(probe.comm), probe); },
      [&](Complete& complete) { return transfers_.complete(complete); },
      [&](CancelTicket& cancel) { transfers_.cancel(cancel); },
      [&](Collect& collect) {
        return comm(collect.comm).collect(std::move(collect.fingerprint), std::move(payloads));
      },
      [&](Forfeit& forfeit) { comm(forfeit.comm).forfeit(forfeit.reason); },

      [&](Describe& describe) { return comms_.describe(describe.comm); },
      [&](Duplicate& duplicate) { comms_.duplicate(duplicate); },
      [&](CreateGrid& grid) { comms_.create_grid(grid); },
      [&](GetParent& parent) {
        comms_.get_parent(parent, home.membership(), jobs_.parents_shadow());
      },
      [&](Merge& merge) { comms_.merge(merge); },
      [&](Release& release) {
        const Communicators::CommEntry* entry = comms_.find(release.comm);
        const bool cuts_tie =
            entry != nullptr && release.disconnect && entry->comm->info.remote_size > 0;
        if (entry != nullptr && entry->comm->info.pool) {
          // A slave's ends with its R.
          if (!home.membership().is_slave()) pools_.close(release.comm);
        } else if (Job* shadow = comms_.release(release)) {
          jobs_.leave_shadow(*shadow, cuts_tie);
        }
      },
      [&](SpawnProgram& program) {
        comms_.check_unused(program.into);
        auto [children, shadow] = jobs_.spawn_program(program);
        comms_.add(program.into, std::move(children), shadow);
      },
      [](CountSlots& /*count*/) { return Universe{mpi::universe_size()}; },
      [](BalanceGrid& grid) { return Grid{mpi::balance_grid(grid.ranks, grid.extents)}; },
      [&](Abort& abort) {
        const Communicators::CommEntry* entry = comms_.find(abort.comm);
        entry != nullptr ? entry->comm->handle().abort() : mpi::Comm::world().abort();
      },
      [&](Finalize& /*finalize*/) {
        // A supervisor outlives its R, so the end of MPI is not R's to call.
        if (context_.host->is_supervisor()) return;
        pools_.close_all(true);
        finalize();
      },

      [&](OpenPool& open) { return pools_.open(open); },
      [&](Adopt& /*adopt*/) { pools_.adopt(); },
      [&](ClosePool& close) { return pools_.close(close.comm); },
      [&](Command& command) {
        auto [job, on] = comms_.commanded(command.comm);
        return job.commander().give(on.group(), std::move(command), std::move(payloads));
      },
      [&](AwaitReplies& wanted) {
        return commanded(wanted.comm).commander().await_replies(wanted);
      },
      [&](Supply& supply) {
        auto [job, on] = comms_.commanded(supply.comm);
        return job.commander().supplier().supply(on.group(), supply, std::move(payloads));
      },
      [&](Discard& discard) {
        commanded(discard.comm).commander().supplier().discard(discard.value);
      },
      [&](CancelCommands& cancel) {
        if (comms_.find(cancel.comm) == nullptr) return;
        commanded(cancel.comm)
            .commander()
            .cancel(cancel.commands,
                    make_fault(FaultKind::interrupted, "The master has cancelled this command."));
      },
      [&](AcknowledgeDeath& told) {
        const auto knows = [&told](const auto& job) { return job->acknowledge(told); };
        return Acknowledged{std::any_of(jobs_.all().begin(), jobs_.all().end(), knows)};
      },
      [&](AskStatus& ask) {
        return status_rows(commanded(ask.comm).waiter().survey_now(Detail::brief));
      },

      [&](NextCommand& next) {
        auto [job, on] = comms_.commanded(next.comm);
        return job.slave_pool().next_command(on.id(), on.group(), next, std::move(payloads));
      },
      [&](Interim& /*interim*/) {
        home.slave_pool().inbox().send_interim(std::move(payloads));
        loop_.advance();
      },
      [&](Fetch& fetch) { return Items{home.slave_pool().fetch(fetch)}; },
      [&](Leave& /*leave*/) { home.slave_pool().leave_loop(); }};

  const auto answer = [&](auto& action) {
    using Result = typename ResultOf<std::decay_t<decltype(action)>>::type;
    if constexpr (std::is_same_v<Result, Done>) {
      run(action);
    } else {
      reply.result.emplace<Result>(run(action));
    }
  };
  std::visit(answer, request.action);
}

Fault Engine::note_fault(Raised raised) {
  history_.mark_failed();
  if (is_finalized()) return std::move(raised.fault);
  if (!raised.stuck.empty()) last_verdict_ = raised.fault.headline;
  slave_pool().inbox().note_fault(raised);
  if (raised.fault.kind != FaultKind::usage && raised.fault.kind != FaultKind::interrupted) {
    for (const auto& job : jobs_.all()) job->master_pool().note_fault();
  }
  return std::move(raised.fault);
}

Reply Engine::perform(Request&& request) {
  const BusyScope busy(busy_);
  begin_call(request);
  last_verdict_.clear();
  const Action& action = request.action;
  const std::string& call = context_.call.name;
  const auto misuse = [this](std::string problem) {
    return note_fault({make_fault(FaultKind::usage, std::move(problem))});
  };
  Reply reply;
  try {
    if (is_finalized() || !mpi::is_running()) {
      throw Error(call + "() cannot run: MPI was finalized, and cannot start again.");
    }
    if (jobs_.home().survival().has_lost_rank() &&
        !is_one_of<Describe, AcknowledgeDeath, Finalize, Abort>(action)) {
      throw Raised{jobs_.home().survival().explain_loss()};
    }
    jobs_.close_shadows();
    dispatch(request, reply);
    if (is_one_of<Send, Receive, Collect, Duplicate, CreateGrid>(action)) {
      slave_pool().inbox().note_exchange();
    }
  } catch (Raised& raised) {
    reply.result = note_fault(std::move(raised));
  } catch (const mpi::LostRank&) {
    reply.result = note_fault({jobs_.home().survival().explain_loss()});
  } catch (const Error& error) {
    reply.result = misuse(error.what());
  } catch (const std::out_of_range&) {
    reply.result = misuse(Malformed("a part of it is missing").what());
  } catch (const std::bad_alloc&) {
    reply.result = misuse("Rank " + std::to_string(membership().rank) + " ran out of memory in " +
                          call + "().");
  }
  // A probe takes nothing, so its caller may be in the same loop still.
  if (context_.polling && ((carries_any(reply) && !is_one_of<Probe>(action)) ||
                           reply.fault() != nullptr || is_one_of<Collect>(action))) {
    context_.polling.reset();
  }
  // A notice's handler could leave between an acknowledgement and the telling.
  if (!is_one_of<Describe, AcknowledgeDeath>(action)) {
    reply.notices = take_notices(context_.notices, reply.fault());
  }
  reply.waited = context_.call.waited;
  return reply;
}

bool Engine::finalize() {
  pools_.leave();
  if (!jobs_.await_end()) return false;
  if (!jobs_.home().survival().has_lost_rank()) {
    transfers_.forget_all();
    comms_.clear();
  }
  jobs_.end();
  return true;
}

bool Engine::shut_down(int status) {
  const bool has_failed = status != 0;
  if (is_finalized() || !mpi::is_running()) return true;
  Request request{"quit", {}, Finalize{}, {}, {}};
  begin_call(request);
  context_.call.wait = nullptr;
  busy_ = true;
  // A parent, the other ranks of an SPMD job or a direct slave's master would wait for it in vain.
  if (const Job* shadow = jobs_.parents_shadow(); has_failed && shadow != nullptr) {
    announce_failed_exit(
        "rank " + std::to_string(shadow->membership().rank) + " of mpi.comm.spawn()", status,
        last_verdict_);
    return false;
  }
  if (const Membership& home = membership();
      has_failed && (home.is_slave() || (!home.has_master && home.size() > 1))) {
    announce_failed_exit((home.is_slave() ? "slave " : "rank ") + std::to_string(home.rank),
                         status);
    return false;
  }
  try {
    pools_.close_all(!has_failed);
  } catch (const Raised& raised) {
    std::string text = "rmpipp, while closing the slaves: " + raised.fault.headline + "\n";
    for (const std::string& line : raised.fault.details) text += "  " + line + "\n";
    if (!raised.fault.log.empty()) text += "  State of all ranks: " + raised.fault.log + "\n";
    context_.host->say(text);
  }
  const auto say_notices = [this] {
    for (const Notice& notice : std::exchange(context_.notices, {})) {
      const bool names_rank =
          notice.kind == NoticeKind::unreceived || notice.kind == NoticeKind::died;
      context_.host->say((names_rank ? "rmpipp" : "rmpipp, slave " + std::to_string(notice.rank)) +
                         ": " + notice.message + "\n");
    }
  };
  say_notices();
  // MPI_Finalize() would wait for them. Without it, the launcher ends them.
  const bool is_finished = !(has_failed && jobs_.has_strangers()) && finalize();
  say_notices();
  return is_finished;
}

}  // namespace rmpipp
