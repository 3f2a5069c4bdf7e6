// Bindings for sends, receives and probes.
#include <Rcpp/Lightest>

#include "r/arguments/arguments.h"
#include "r/arguments/requests.h"
#include "r/arguments/typed.h"
#include "r/codec/codec.h"
#include "r/session/session.h"

using namespace rmpipp;
using namespace rmpipp::calls;

namespace {

StatusNumber check_status(SEXP status) {
  return static_cast<StatusNumber>(check_number(status, "status"));
}

RequestNumber check_request(SEXP request) {
  return static_cast<RequestNumber>(check_number(request, "request"));
}

Payload typed_payload(SEXP x, const char* name, Format type, const Peers& peers) {
  const Rcpp::Shield<SEXP> vector(convert(x, type, name));
  return to_payload(vector, type, peers.plain());
}

template <class Encode>
void send(const char* call, SEXP dest, SEXP tag, const Peers& peers,
          std::optional<RequestNumber> request, Encode&& encode) {
  const Send action{peers.number(), peers.check_destination(dest), check_send_tag(tag)};
  if (request) {
    file_request(call, *request, session::perform(call, StartSend{action}, only(encode())),
                 std::nullopt);
  } else {
    session::perform(call, action, only(encode()));
  }
}

std::optional<RequestNumber> request_unless(bool blocking, SEXP request) {
  return blocking ? std::nullopt : std::optional(check_request(request));
}

Receive receive_into(const Buffer& buffer, const Peers& peers, SEXP source, Tag tag) {
  return {peers.number(), peers.check_source(source), tag, buffer.type(), buffer.capacity()};
}

// Null if the source is mpi.proc.null().
std::optional<Payload> receive(const char* call, const Receive& action, StatusNumber status) {
  if (action.from == kNoRank) {
    status_at(status) = {kNoRank};
    return std::nullopt;
  }
  Items items = session::perform(call, action);
  Item& item = items.at(0);
  if (!item.problem.empty()) throw Error(item.problem);
  status_at(status) = status_of(item);
  return std::move(item.payload);
}

SEXP fill(const Buffer& buffer, std::optional<Payload> payload) {
  return payload ? buffer.fill(only(std::move(*payload))) : buffer.value();
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP cpp_send(SEXP x, SEXP type, SEXP dest, SEXP tag, SEXP comm, SEXP request, bool blocking) {
  const Peers peers(comm);
  send(blocking ? "mpi.send" : "mpi.isend", dest, tag, peers, request_unless(blocking, request),
       [&] { return typed_payload(x, "x", check_type(type), peers); });
  return R_NilValue;
}

// `code` is what the caller wrote for the object.
// [[Rcpp::export(rng = false)]]
void cpp_send_object(SEXP object, SEXP code, SEXP dest, SEXP tag, SEXP comm, SEXP request,
                     bool blocking) {
  const char* name = TYPEOF(code) == SYMSXP ? CHAR(PRINTNAME(code)) : "obj";
  send(blocking ? "mpi.send.Robj" : "mpi.isend.Robj", dest, tag, Peers(comm),
       request_unless(blocking, request),
       [&] { return codec::encode(object, Format::serialized, name); });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_place_in(SEXP code) { return place_in(code); }

// For with_buffer(): 1 if `code` names no place, 2 if it is a variable, and else 3.
// [[Rcpp::export(rng = false)]]
int cpp_kind_of_buffer(SEXP code) {
  if (TYPEOF(code) == SYMSXP) return 2;
  return place_in(code) == R_NilValue ? 1 : 3;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_receive(SEXP described, SEXP type, SEXP source, SEXP tag, SEXP comm, SEXP status) {
  const Buffer buffer(described, check_type(type), "x");
  const Receive action = receive_into(buffer, Peers(comm), source, check_receive_tag(tag));
  return fill(buffer, receive("mpi.recv", action, check_status(status)));
}

// [[Rcpp::export(rng = false)]]
void cpp_start_receive(SEXP described, SEXP type, SEXP source, SEXP tag, SEXP comm, SEXP request) {
  const RequestNumber number = check_request(request);
  const Buffer buffer(described, check_type(type), "x");
  if (buffer.is_astray()) {
    throw Error(
        "mpi.irecv() cannot fill a variable that it is given through `...`. Call it where the "
        "variable is visible.");
  }
  const StartReceive action{receive_into(buffer, Peers(comm), source, check_receive_tag(tag))};
  file_request("mpi.irecv", number, session::perform("mpi.irecv", action), buffer);
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_receive_object(SEXP source, SEXP tag, SEXP comm, SEXP status) {
  const Peers peers(comm);
  const Receive action{peers.number(), peers.check_source(source), check_receive_tag(tag)};
  const auto payload = receive("mpi.recv.Robj", action, check_status(status));
  return payload ? codec::decode(*payload) : R_NilValue;
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_exchange(SEXP x, SEXP send_type, SEXP dest, SEXP send_tag, SEXP described,
                  SEXP receive_type, SEXP source, SEXP receive_tag, SEXP comm, SEXP status,
                  bool replace) {
  const char* call = replace ? "mpi.sendrecv.replace" : "mpi.sendrecv";
  const Peers peers(comm);
  const StatusNumber number = check_status(status);
  const Buffer buffer(described, check_type(receive_type, replace ? "type" : "recvtype"),
                      replace ? "x" : "recvdata");
  const Receive in = receive_into(buffer, peers, source, check_receive_tag(receive_tag, "recvtag"));
  const StartSend out{
      {peers.number(), peers.check_destination(dest), check_send_tag(send_tag, "sendtag")}};
  Payload payload = typed_payload(replace ? buffer.value() : x, "senddata",
                                  check_type(send_type, "sendtype"), peers);

  const Ticket sending = session::perform(call, out, only(std::move(payload)));
  std::optional<Payload> arrived;
  try {
    arrived = receive(call, in, number);
    session::perform(call, Complete{{sending}});
  } catch (...) {
    session::perform(call, CancelTicket{sending, true});
    throw;
  }
  return fill(buffer, std::move(arrived));
}

// [[Rcpp::export(rng = false)]]
bool cpp_probe(SEXP source, SEXP tag, SEXP comm, SEXP status, bool blocking) {
  const Peers peers(comm);
  const StatusNumber number = check_status(status);
  const Probe action{peers.number(), peers.check_source(source), check_receive_tag(tag),
                     blocking ? Patience::wait : Patience::poll};
  const Items items = session::perform(blocking ? "mpi.probe" : "mpi.iprobe", action);
  if (!items.empty()) status_at(number) = status_of(items[0]);
  return !items.empty();
}
