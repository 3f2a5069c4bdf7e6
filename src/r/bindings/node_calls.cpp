// The calls that the parallel package has given to nodes of mpi_cluster(), until it reads their
// answers. It sends tasks one by one, so this bookkeeping decides their speed.
#include <Rcpp/Lightest>
#include <algorithm>
#include <list>
#include <optional>

#include "r/api/pin.h"
#include "r/api/r_call.h"
#include "r/codec/codec.h"
#include "r/session/replies.h"
#include "r/session/session.h"
#include "r/session/supplies.h"

using namespace rmpipp;

namespace {

constexpr const char* kNodeCall = "mpi_cluster";

struct NodeCall {
  int cluster = 0;
  Rank rank = 0;
  CommandId command_id{};
  Pin tag;
  std::optional<SlaveReply> reply;
};

// Oldest first. Never freed, since R has gone by then.
std::list<NodeCall>& unread_calls() {
  static auto* calls = new std::list<NodeCall>;
  return *calls;
}

// The oldest call of one of `ranks` that has its reply, after a wait if need be. With a `patience`
// that runs out, the end of the list.
std::list<NodeCall>::iterator await_node_call(int cluster, CommNumber comm,
                                              const std::vector<Rank>& ranks,
                                              Seconds patience = kForever) {
  std::list<NodeCall>& calls = unread_calls();
  for (;;) {
    std::vector<bool> is_wanted(*std::max_element(ranks.begin(), ranks.end()) + 1);
    for (const Rank rank : ranks) is_wanted[rank] = true;
    AwaitReplies wanted{comm, {}, Quorum::some, patience};
    for (auto call = calls.begin(); call != calls.end(); ++call) {
      const auto rank = static_cast<std::size_t>(call->rank);
      if (call->cluster != cluster || rank >= is_wanted.size() || !is_wanted[rank]) continue;
      if (call->reply) return call;
      is_wanted[rank] = false;
      wanted.commands.push_back(call->command_id);
    }
    const bool has_calls = !wanted.commands.empty();
    SlaveReplies items;
    if (has_calls) items = session::await_replies(kNodeCall, wanted);
    if (items.empty() && has_calls && patience != kForever) return calls.end();
    if (items.empty()) throw Error("No node of this cluster has a call to answer.");
    for (SlaveReply& item : items) {
      const auto asked = std::find_if(calls.begin(), calls.end(), [&](const NodeCall& call) {
        return call.cluster == cluster && call.command_id == item.command_id;
      });
      if (asked != calls.end()) asked->reply = std::move(item);
    }
  }
}

}  // namespace

// A `call` that is NULL goes nowhere, and its answer is NULL.
// [[Rcpp::export(rng = false)]]
void cpp_call_node(int cluster, int comm, int rank, SEXP call, SEXP tag) {
  std::list<NodeCall> fresh(1);
  NodeCall& added = fresh.front();
  added.cluster = cluster;
  added.rank = rank;
  with_r([&] { added.tag.hold(tag); });
  if (call == R_NilValue) {
    added.reply.emplace();
  } else {
    Command order{CommNumber{comm}, CommandKind::ask, {rank}, kNodeCall, "run_node_call"};
    Payload payload = codec::encode(call, Format::tree, "", order.comm);
    added.command_id = session::perform(kNodeCall, std::move(order), {std::move(payload)});
  }
  unread_calls().splice(unread_calls().end(), fresh);
}

// Whether cpp_read_node() would have to wait for this rank.
// [[Rcpp::export(rng = false)]]
bool cpp_is_node_busy(int cluster, int comm, int rank) {
  return await_node_call(cluster, CommNumber{comm}, {rank}, 0) == unread_calls().end();
}

// Gives the position in `ranks` of a node that has answered, its call's tag, and the reply.
// [[Rcpp::export(rng = false)]]
SEXP cpp_read_node(int cluster, int comm, std::vector<int> ranks) {
  std::list<NodeCall> taken;
  taken.splice(taken.end(), unread_calls(), await_node_call(cluster, CommNumber{comm}, ranks));
  NodeCall& call = taken.front();
  const auto node = std::find(ranks.begin(), ranks.end(), call.rank) - ranks.begin() + 1;
  SlaveReplies items;
  items.push_back(std::move(call.reply).value_or(SlaveReply{}));
  const Rcpp::Shield<SEXP> replies(session::replies_to_r(items));
  return Rcpp::List::create(static_cast<int>(node), call.tag.get(), VECTOR_ELT(replies, 0));
}

// Forgets the calls of `ranks`. Gives the `commands` of those that are still running, and the
// replies that tell of `deaths`.
// [[Rcpp::export(rng = false)]]
Rcpp::List cpp_drop_node_calls(int cluster, std::vector<int> ranks) {
  std::vector<double> commands;
  SlaveReplies deaths;
  unread_calls().remove_if([&](const NodeCall& call) {
    const bool is_dropped =
        call.cluster == cluster && std::find(ranks.begin(), ranks.end(), call.rank) != ranks.end();
    if (is_dropped && !call.reply) commands.push_back(static_cast<double>(call.command_id));
    if (is_dropped && call.reply && call.reply->death) deaths.push_back(*call.reply);
    return is_dropped;
  });
  const Rcpp::RObject replies(session::replies_to_r(deaths));
  return Rcpp::List::create(Rcpp::Named("commands") = commands, Rcpp::Named("deaths") = replies);
}
