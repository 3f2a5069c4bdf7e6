#include "mpi/comm.h"

#include <algorithm>
#include <array>
#include <list>
#include <map>

#include "mpi/native.h"
#include "mpi/orphan_reaper.h"
#include "mpi/quirks.h"

namespace rmpipp::mpi {
namespace {

// Keeps MPI_Comm_create_group() apart from the messages on its parent.
constexpr int kRangeTag = 2;

class Info {
 public:
  explicit Info(const std::vector<Setting>& settings) : Info() {
    for (const auto& [key, value] : settings) {
      check(MPI_Info_set(handle_, key.c_str(), value.c_str()), "set an info key");
    }
  }
  Info(const Info&) = delete;
  Info& operator=(const Info&) = delete;
  ~Info() { MPI_Info_free(&handle_); }

  [[nodiscard]] MPI_Info get() const { return handle_; }

 private:
  Info() { check(MPI_Info_create(&handle_), "create an info object"); }

  MPI_Info handle_ = MPI_INFO_NULL;
};

// `call` makes the MPI call, with the place for its result.
template <class Result, class Call>
Result result_of(const char* what, Call call) {
  Result result{};
  check(call(&result), what);
  return result;
}

template <class Call>
Comm make_comm(const char* what, Call call) {
  return Comm(wrap(result_of<MPI_Comm>(what, call)));
}

// To an operation of ours, only the size matters.
MPI_Datatype carrier_of(Fold fold) {
  if (fold.builtin && fold.builtin->is_real) return MPI_DOUBLE;
  if (fold.element_size == sizeof(std::int32_t)) return MPI_INT32_T;
  return fold.element_size == sizeof(std::int64_t) ? MPI_INT64_T : MPI_C_DOUBLE_COMPLEX;
}

MPI_Op operation_of(Fold fold) {
  if (fold.builtin) {
    const std::array<MPI_Op, 4> builtins{MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
    return builtins.at(static_cast<std::size_t>(fold.builtin->operation));
  }
  // There are few, and they end with MPI.
  static std::map<decltype(fold.apply), MPI_Op> operations;
  const auto [known, is_new] = operations.try_emplace(fold.apply, MPI_OP_NULL);
  if (is_new) {
    check(MPI_Op_create(reinterpret_cast<MPI_User_function*>(fold.apply), 1, &known->second),
          "create a reduction");
  }
  return known->second;
}

}  // namespace

void fail(int code, const char* what) {
  std::array<char, MPI_MAX_ERROR_STRING> reason{};
  int length = 0;
  int error_class = 0;
  MPI_Error_string(code, reason.data(), &length);
  MPI_Error_class(code, &error_class);
  // MPICH gives a stack of calls, whose last line has the cause.
  std::string cause = reason.data();
  if (const std::size_t line = cause.rfind('\n'); line != std::string::npos) {
    cause.erase(0, std::min(cause.find(": ", line), cause.size() - 2) + 2);
  }
  const std::string text = std::string("MPI could not ") + what + " (" + cause + ").";
  if (means_lost_rank(error_class)) throw LostRank(text);
  throw Failure(text);
}

std::vector<HostShare> deal_to_hosts(const std::vector<std::string>& hosts, int count) {
  std::map<std::string, int> counts;
  for (int i = 0; i < count; ++i) ++counts[hosts.at(i % hosts.size())];
  std::vector<HostShare> shares;
  for (const std::string& host : hosts) {
    const int ranks = std::exchange(counts[host], 0);
    if (ranks > 0) shares.push_back({host, ranks});
  }
  return shares;
}

int count_parents() {
  int size = 0;
  if (const auto parent = Comm::parent()) MPI_Comm_remote_size(unwrap<MPI_Comm>(*parent), &size);
  return size;
}

std::vector<int> balance_grid(int ranks, std::vector<int> extents) {
  check(MPI_Dims_create(ranks, static_cast<int>(extents.size()), extents.data()),
        "divide the ranks among these dimensions");
  return extents;
}

Comm::Comm(Handle handle) : handle_(handle) {
  MPI_Comm_set_errhandler(native(*this), MPI_ERRORS_RETURN);
}

Comm::~Comm() {
  if (!handle_ || !is_running()) return;
  auto comm = unwrap<MPI_Comm>(*handle_);
  if (comm != MPI_COMM_WORLD && comm != MPI_COMM_SELF) MPI_Comm_free(&comm);
}

Comm Comm::world() { return Comm(wrap(MPI_COMM_WORLD)); }

Comm Comm::self() { return Comm(wrap(MPI_COMM_SELF)); }

std::optional<Handle> Comm::parent() {
  const auto parent = result_of<MPI_Comm>("find this process's parent", MPI_Comm_get_parent);
  return parent == MPI_COMM_NULL ? std::nullopt : std::optional(wrap(parent));
}

Comm Comm::spawn(Permit /*permit*/, std::vector<std::string> command, const Batches& batches) {
  std::vector<char*> arguments;
  for (std::size_t i = 1; i < command.size(); ++i) arguments.push_back(command[i].data());
  arguments.push_back(nullptr);
  std::vector<char*> programs(batches.size(), command.at(0).data());
  std::vector<char**> argument_lists(batches.size(), arguments.data());
  std::vector<int> counts;
  std::list<Info> owned;
  std::vector<MPI_Info> infos;
  for (const Batch& batch : batches) {
    counts.push_back(batch.count);
    infos.push_back(owned.emplace_back(batch.info).get());
  }
  orphan_reaper::start();
  return make_comm("start the processes", [&](MPI_Comm* children) {
    const int code = MPI_Comm_spawn_multiple(static_cast<int>(batches.size()), programs.data(),
                                             argument_lists.data(), counts.data(), infos.data(), 0,
                                             native(self()), children, MPI_ERRCODES_IGNORE);
    if (code != MPI_SUCCESS) orphan_reaper::note_refused_spawn();
    return code;
  });
}

int Comm::rank() const {
  return result_of<int>("tell this process's rank",
                        [this](int* rank) { return MPI_Comm_rank(native(*this), rank); });
}

int Comm::size() const {
  return result_of<int>("tell a communicator's size",
                        [this](int* size) { return MPI_Comm_size(native(*this), size); });
}

int Comm::remote_size() const {
  int is_inter = 0;
  int size = 0;
  check(MPI_Comm_test_inter(native(*this), &is_inter), "tell a communicator's kind");
  if (is_inter != 0) check(MPI_Comm_remote_size(native(*this), &size), "tell the remote size");
  return size;
}

std::int32_t Comm::fortran_handle() const { return MPI_Comm_c2f(native(*this)); }

Pending Comm::send(const std::byte* data, std::size_t size, int to, int tag, Owner buffer) const {
  return begin(Pending::Kind::send, std::move(buffer), "send a message", [&](MPI_Request* request) {
    return MPI_Isend(data, static_cast<int>(size), MPI_BYTE, to, tag, native(*this), request);
  });
}

Pending Comm::receive(std::byte* into, std::size_t size, int from, int tag, Owner buffer) const {
  return begin(Pending::Kind::receive, std::move(buffer), "receive a message", [&](auto* request) {
    return MPI_Irecv(into, static_cast<int>(size), MPI_BYTE,
                     from == kAnyPeer ? MPI_ANY_SOURCE : from, tag, native(*this), request);
  });
}

Pending Comm::reduce(const std::byte* from, std::byte* into, std::size_t size, Fold fold,
                     std::optional<int> root, Owner buffers) const {
  const void* operand = from == into ? MPI_IN_PLACE : from;
  const auto count = static_cast<int>(size / fold.element_size);
  MPI_Datatype type = carrier_of(fold);
  MPI_Op op = operation_of(fold);
  return begin(Pending::Kind::collective, std::move(buffers), "reduce", [&](MPI_Request* request) {
    return root ? MPI_Ireduce(operand, into, count, type, op, *root, native(*this), request)
                : MPI_Iallreduce(operand, into, count, type, op, native(*this), request);
  });
}

Pending Comm::broadcast(std::byte* data, std::size_t size, int root, Owner buffer) const {
  return begin(Pending::Kind::collective, std::move(buffer), "broadcast", [&](auto* request) {
    return MPI_Ibcast(data, static_cast<int>(size), MPI_BYTE, root, native(*this), request);
  });
}

Pending Comm::gather(const std::byte* own, std::size_t size, Slices all, std::optional<int> root,
                     Owner buffers) const {
  const auto count = static_cast<int>(size);
  return begin(Pending::Kind::collective, std::move(buffers), "gather", [&](MPI_Request* request) {
    return root ? MPI_Igatherv(own, count, MPI_BYTE, all.data, all.sizes, all.offsets, MPI_BYTE,
                               *root, native(*this), request)
                : MPI_Iallgatherv(own, count, MPI_BYTE, all.data, all.sizes, all.offsets, MPI_BYTE,
                                  native(*this), request);
  });
}

Comm Comm::duplicate(Permit /*permit*/) const {
  return make_comm("duplicate a communicator",
                   [this](MPI_Comm* copy) { return MPI_Comm_dup(native(*this), copy); });
}

Comm Comm::merge(Permit /*permit*/, bool high) const {
  return make_comm("merge an intercommunicator", [&](MPI_Comm* merged) {
    return MPI_Intercomm_merge(native(*this), high ? 1 : 0, merged);
  });
}

Comm Comm::range(Permit /*permit*/, int first, int count) const {
  return make_comm("create a communicator", [&](MPI_Comm* made) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group some = MPI_GROUP_NULL;
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): MPI's own signature
    int ranges[1][3] = {{first, first + count - 1, 1}};
    MPI_Comm_group(native(*this), &all);
    MPI_Group_range_incl(all, 1, ranges, &some);
    const int code = MPI_Comm_create_group(native(*this), some, kRangeTag, made);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    return code;
  });
}

void Comm::disconnect(Permit /*permit*/) {
  if (!handle_) return;
  MPI_Comm comm = native(*this);
  handle_.reset();
  check(MPI_Comm_disconnect(&comm), "disconnect a communicator");
}

void Comm::allgather(Permit /*permit*/, const void* own, void* all, std::size_t size) const {
  const auto count = static_cast<int>(size);
  check(MPI_Allgather(own, count, MPI_BYTE, all, count, MPI_BYTE, native(*this)),
        "greet the other ranks");
}

void Comm::abort() const { MPI_Abort(native(*this), 1); }

}  // namespace rmpipp::mpi
