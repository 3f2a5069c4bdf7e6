// One call of a wrapped function. The rows of table.h say what it moved in the words of this class.
#pragma once

#include <cstdint>
#include <vector>

#include "pmpi/recording.h"

namespace rmpipp::pmpi {

// The inside of an MPI call cannot be seen, so all of its time goes to one of these. A poll is
// waiting too, but stays off the timeline, which a loop of polls would fill in an instant, unless
// it ends a nap (see naps.h).
enum class Spent : std::uint8_t { transferring, waiting, polling };

// The data that a call has for each rank. Only the arguments that MPI reads may be read here.
class Blocks {
 public:
  Blocks(int count, MPI_Datatype type) : count_(count), type_(type) {}
  Blocks(const int* counts, MPI_Datatype type) : counts_(counts), type_(type) {}
  Blocks(const int* counts, const MPI_Datatype* types) : counts_(counts), types_(types) {}

  [[nodiscard]] std::uint64_t of(int rank = 0) const;
  [[nodiscard]] std::uint64_t of_all(int ranks) const;

 private:
  int count_ = 0;
  const int* counts_ = nullptr;
  MPI_Datatype type_{};
  const MPI_Datatype* types_ = nullptr;
};

class RecordedCall {
 public:
  RecordedCall(const char* name, Spent spent, const void* caller);
  RecordedCall(const RecordedCall&) = delete;
  RecordedCall& operator=(const RecordedCall&) = delete;
  ~RecordedCall();

  // These wrap arguments, to keep what the call would drop.
  MPI_Status* keep(MPI_Status* statuses, int count = 1);
  MPI_Request* watch(MPI_Request* requests, int count = 1);
  MPI_Comm* forget(MPI_Comm* comm);

  // Stops the clock. If it gives true, those below may be used.
  bool returned(int result);

  void nothing() {}
  void send(Blocks data, int to, MPI_Comm comm);
  void receive();
  void probe(bool found) { found_nothing_ = !found; }
  void post_receive(MPI_Request request, bool persistent);
  void prepare_send(Blocks data, int to, MPI_Comm comm, MPI_Request request);
  void start();
  void complete_all(bool done);
  void complete(const int* indices, int count);
  void free_request();

  void meet(MPI_Comm comm);
  void spawn(MPI_Comm children);
  void broadcast(Blocks data, int root, MPI_Comm comm);
  void reduce(Blocks data, int root, MPI_Comm comm);
  void allreduce(Blocks data, MPI_Comm comm);
  void scan(Blocks data, MPI_Comm comm);
  void reduce_scatter(Blocks results, MPI_Comm comm);
  void gather(Blocks sent, Blocks received, int root, MPI_Comm comm);
  void scatter(Blocks sent, Blocks received, int root, MPI_Comm comm);
  void allgather(Blocks sent, Blocks received, MPI_Comm comm);
  void alltoall(const void* buffer, Blocks sent, Blocks received, MPI_Comm comm);

 private:
  void deliver(const CommRanks& comm, int to, std::uint64_t bytes);
  void deliver_to_others(const CommRanks& comm, std::uint64_t bytes);
  void deliver_to_each(const CommRanks& comm, Blocks blocks);
  void settle(int request, const MPI_Status& status);

  Recording* recording_ = nullptr;  // null for a call that is not recorded
  Spent spent_;
  bool ends_nap_ = false;
  bool found_nothing_ = false;
  profile::Event event_;
  std::unique_lock<std::mutex> lock_;
  MPI_Status* statuses_ = nullptr;
  std::vector<MPI_Status> own_statuses_;
  std::vector<MPI_Request> requests_;
};

}  // namespace rmpipp::pmpi
