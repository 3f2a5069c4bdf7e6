// Bindings by which a master commands its slaves.
#include <Rcpp/Lightest>

#include "r/api/r_call.h"
#include "r/arguments/arguments.h"
#include "r/codec/codec.h"
#include "r/codec/text.h"
#include "r/session/backend.h"
#include "r/session/fault_value.h"
#include "r/session/replies.h"
#include "r/session/session.h"
#include "r/session/supplies.h"

using namespace rmpipp;

namespace {

CommNumber commanded(SEXP comm) {
  const CommNumber number = calls::check_comm(comm);
  const CommInfo& info = session::comm_info(number);
  if (info.size < 2) throw Error("This communicator has no slaves. Use mpi.spawn.Rslaves().");
  if (info.pool && info.rank != 0) throw Error("Only the master can command the slaves.");
  return number;
}

CommandKind kind_named(const std::string& name) {
  if (name == "ask") return CommandKind::ask;
  if (name == "setup") return CommandKind::setup;
  return name == "leave" ? CommandKind::leave : CommandKind::run;
}

std::vector<CommandId> to_command_ids(const std::vector<double>& numbers) {
  std::vector<CommandId> commands;
  commands.reserve(numbers.size());
  for (const double number : numbers)
    commands.push_back(CommandId{static_cast<std::uint64_t>(number)});
  return commands;
}

ReplyQueue to_queue(double number) { return ReplyQueue{static_cast<std::uint64_t>(number)}; }

// Deparsing takes longer than a remote call does, so a loop's command is deparsed once.
std::string label_of(SEXP code, const Payload& payload) {
  constexpr std::size_t kLargestKept = 4096;
  constexpr R_xlen_t kKept = 16;
  static SEXP codes = [] {
    SEXP made = Rf_allocVector(VECSXP, kKept);
    R_PreserveObject(made);
    return made;
  }();
  static std::vector<std::string> labels(kKept, "NULL");
  static R_xlen_t oldest = 0;
  for (R_xlen_t i = 0; i < kKept; ++i) {
    if (VECTOR_ELT(codes, i) == code) return labels[i];
  }
  std::string label = CHAR(STRING_ELT(call_package("command_label", {code}), 0));
  if (payload.size() > kLargestKept) return label;
  oldest = (oldest + 1) % kKept;
  SET_VECTOR_ELT(codes, oldest, code);
  return labels[oldest] = label;
}

CommandId give_code(const char* call, CommNumber comm, CommandKind kind, SEXP command) {
  Payload payload = codec::encode(command, Format::tree, "", comm);
  Command order{comm, kind, {}, label_of(VECTOR_ELT(command, 0), payload), {}};
  return session::perform(call, std::move(order), {std::move(payload)});
}

}  // namespace

// `command` is a list of the code alone, or of a function and its arguments.
// [[Rcpp::export(rng = false)]]
SEXP cpp_remote_exec(SEXP command, SEXP comm, bool simplify) {
  const CommNumber number = commanded(comm);
  const CommandId command_id = give_code("mpi.remote.exec", number, CommandKind::ask, command);
  SlaveReplies replies = session::await_replies("mpi.remote.exec", {number, {command_id}});
  const Rcpp::Shield<SEXP> values(session::values_of(replies));
  return session::shape_values(values, simplify);
}

// [[Rcpp::export(rng = false)]]
double cpp_give_code(SEXP command, SEXP comm, std::string kind, std::string call) {
  return static_cast<double>(give_code(call.c_str(), commanded(comm), kind_named(kind), command));
}

// With the digest of a session's `description`, the command is one of the map numbered `queue`.
// [[Rcpp::export(rng = false)]]
double cpp_give_task(SEXP comm, std::vector<int> to, std::string kind, std::string handler,
                     SEXP data, std::string call, std::string label, double queue = 0,
                     SEXP description = R_NilValue) {
  Command order{commanded(comm),  kind_named(kind),   std::move(to),
                std::move(label), std::move(handler), to_queue(queue)};
  if (description != R_NilValue) {
    order.session = {session::map_from_r(queue), session::digest_from_r(description)};
  }
  Payload payload =
      codec::encode(data, Format::tree, TYPEOF(data) == VECSXP ? "" : "data", order.comm);
  return static_cast<double>(
      session::perform(call.c_str(), std::move(order), {std::move(payload)}));
}

// Gives the replies that tell of a failure. All values are encoded first, so that a refusal leaves
// the slaves as they were. With a `handler`, that function of the package takes each value.
// [[Rcpp::export(rng = false)]]
SEXP cpp_ship(SEXP comm, std::vector<int> to, SEXP names, SEXP values, std::string call,
              std::string handler = "") {
  const CommNumber number = commanded(comm);
  std::vector<Payload> payloads;
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
    payloads.push_back(
        codec::encode(VECTOR_ELT(values, i), Format::tree, CHAR(STRING_ELT(names, i)), number));
  }
  AwaitReplies wanted{number, {}};
  for (R_xlen_t i = 0; i < XLENGTH(names); ++i) {
    Command order{number, CommandKind::ship, to, codec::portable_name(STRING_ELT(names, i)),
                  handler};
    wanted.commands.push_back(
        session::perform(call.c_str(), std::move(order), {std::move(payloads[i])}));
  }
  SlaveReplies items = session::await_replies(call.c_str(), wanted);
  const auto is_fine = [](const SlaveReply& item) {
    return item.outcome == Outcome::value && item.problem.empty();
  };
  items.erase(std::remove_if(items.begin(), items.end(), is_fine), items.end());
  return session::replies_to_r(items);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_await(SEXP comm, std::vector<double> commands, bool all, double patience, std::string call,
               double queue = 0) {
  AwaitReplies wanted{commanded(comm), to_command_ids(commands), all ? Quorum::all : Quorum::some,
                      patience, to_queue(queue)};
  SlaveReplies replies = session::await_replies(call.c_str(), wanted);
  return session::replies_to_r(replies);
}

// [[Rcpp::export(rng = false)]]
void cpp_cancel_commands(SEXP comm, std::vector<double> commands) {
  session::perform("cancel", CancelCommands{commanded(comm), to_command_ids(commands)});
}

// Gives FALSE if the death has been told already, or its pool is gone.
// [[Rcpp::export(rng = false)]]
bool cpp_acknowledge_death(int rank, int pid) {
  return session::running_engine() != nullptr &&
         session::perform("acknowledge", AcknowledgeDeath{rank, pid}).was_pending;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_status(SEXP comm) {
  const CommNumber number = calls::check_comm(comm);
  session::comm_info(number);
  return status_to_r(session::perform("mpi_status", AskStatus{number}));
}
