// mpi/comm.h over a simulated network. It keeps to what MPI promises and no more: messages between
// two ranks stay in order, a large send ends only once its receiver has looked, and a blocking call
// serves nobody until all its ranks are in it.
#include <algorithm>
#include <cstring>
#include <list>

#include "mpi/quirks.h"
#include "simulator/world.h"

namespace rmpipp::sim {

struct Operator {
  Process* owner = nullptr;
  std::byte* data = nullptr;
  std::size_t size = 0;
  int peer = 0;  // of a send, its own rank
  int tag = 0;
  bool is_done = false;
  Bytes copy{};                         // of an eager send
  std::shared_ptr<Operator> message{};  // that a receive has matched
  mpi::Owner abandoned{};
};
using SharedOperation = std::shared_ptr<Operator>;

struct Team;

struct Meeting {
  int missing = 0;
  std::shared_ptr<Team> made;
  Bytes gathered;
  std::vector<Process*> present;
};

// One rank's part in a nonblocking collective.
struct Share {
  const std::byte* given = nullptr;
  std::size_t size = 0;
  mpi::Slices taken{};  // with sizes only in a gather
  SharedOperation operation{};
};
using Shares = std::map<int, Share>;  // by rank

// The members of a communicator. In an intercommunicator, the first is the parent of the others.
struct Team {
  struct Seat {
    Process* process;
    std::list<SharedOperation> posted{};
    std::list<SharedOperation> unexpected{};
    std::uint64_t collectives = 0;
  };

  std::vector<Seat> seats;
  bool is_inter = false;
  std::map<std::pair<int, int>, std::shared_ptr<Meeting>> meetings;  // by their range of ranks
  std::map<std::uint64_t, Shares> collectives;
};

struct Place {
  std::shared_ptr<Team> team;
  int rank = 0;
};

struct Link {
  Seconds free_at = 0;
  Seconds last_arrival = 0;
};

// When a host's adapter, or a process that copies, is done with what it has.
struct Adapters {
  std::unordered_map<std::string, Seconds> outgoing;
  std::unordered_map<std::string, Seconds> incoming;
  std::unordered_map<std::int32_t, Seconds> copying;
};

struct RankInfo {
  Place world;
  std::optional<Place> parent;
  bool is_running = false;
};

struct Fabric {
  std::map<std::int32_t, RankInfo> ranks;  // by pid
  std::map<std::pair<std::int32_t, std::int32_t>, Link> links;
  Adapters adapters;
  std::list<Place> handles;
  std::vector<SharedOperation> abandoned;
};

namespace {

World* current_world = nullptr;

Process& self() { return *world().scheduler.current(); }
RankInfo& own_info() { return world().fabric->ranks.at(self().pid); }

mpi::Handle handle_for(Place place) {
  const Place& kept = world().fabric->handles.emplace_back(std::move(place));
  return mpi::Handle{reinterpret_cast<std::uintptr_t>(&kept)};
}

template <class T>
T& behind(std::optional<mpi::Handle> handle) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return *reinterpret_cast<T*>(static_cast<std::uintptr_t>(handle.value()));
}

mpi::Pending pending(const SharedOperation& operation, mpi::Pending::Kind kind, mpi::Owner buffer) {
  return {mpi::Handle{reinterpret_cast<std::uintptr_t>(new SharedOperation(operation))}, kind,
          std::move(buffer)};
}

void complete(Operator& operation) {
  operation.is_done = true;
  operation.abandoned.reset();
  world().scheduler.wake(*operation.owner);
}

bool fits(const Operator& receive, const Operator& send) {
  return receive.tag == send.tag && (receive.peer == mpi::kAnyPeer || receive.peer == send.peer);
}

// Takes the first of `waiting` that `matches`.
template <class Matches>
SharedOperation take_match(std::list<SharedOperation>& waiting, Matches matches) {
  const auto found = std::find_if(waiting.begin(), waiting.end(),
                                  [&](const SharedOperation& other) { return matches(*other); });
  if (found == waiting.end()) return nullptr;
  SharedOperation match = std::move(*found);
  waiting.erase(found);
  return match;
}

void arrive(Team::Seat& seat, const SharedOperation& send) {
  const auto receive =
      take_match(seat.posted, [&](const Operator& one) { return fits(one, *send); });
  if (!receive) return seat.unexpected.push_back(send);
  receive->message = send;
  world().scheduler.wake(*seat.process);
}

Seconds modelled_arrival(const Model& model, const Process& to, std::size_t size) {
  auto& [outgoing, incoming, copying] = world().fabric->adapters;
  const bool is_near = to.host == self().host;
  const Seconds span =
      static_cast<double>(size) / (is_near ? model.near_bandwidth : model.far_bandwidth);
  Seconds& sent_at = is_near ? copying[self().pid] : outgoing[self().host];
  sent_at = std::max(sent_at, world().scheduler.now()) + span;
  if (is_near) return sent_at + model.near_latency;
  Seconds& taken_at = incoming[to.host];
  return taken_at = std::max(taken_at + span, sent_at + model.far_latency);
}

// Counts a message that this process sends or receives, and takes the time for it.
void handle_message(std::uint64_t Load::*messages, std::uint64_t Load::*bytes, std::size_t size) {
  World& all = world();
  if (!all.conditions.model) return;
  Load& load = all.loads[self().pid];
  ++(load.*messages);
  load.*bytes += size;
  all.scheduler.pass(all.conditions.model->overhead);
}

Seconds arrival_time(const Process& to, std::size_t size) {
  World& all = world();
  if (all.conditions.model) return modelled_arrival(*all.conditions.model, to, size);
  Link& link = all.fabric->links[{self().pid, to.pid}];
  const double bandwidth = to.host == self().host ? 1e9 : all.conditions.bandwidth;
  link.free_at =
      std::max(link.free_at, all.scheduler.now()) + static_cast<double>(size) / bandwidth;
  const Seconds latency = all.conditions.latency * all.random.spread(1e-2, 1);
  link.last_arrival = std::max(link.last_arrival, link.free_at + latency);
  all.trace = all.trace * 31 + std::hash<double>{}(link.last_arrival) + size + to.pid;
  return link.last_arrival;
}

// Returns once the `count` ranks from `first` have all called it.
std::shared_ptr<Meeting> meet(const Place& own, int first, int count, const char* call,
                              const std::function<void(Meeting&)>& contribute = {}) {
  Team& team = *own.team;
  std::shared_ptr<Meeting>& open = team.meetings[{first, count}];
  if (!open) {
    open = std::make_shared<Meeting>(Meeting{count, std::make_shared<Team>(), {}, {}});
    for (int i = 0; i < count; ++i) open->made->seats.push_back({team.seats[first + i].process});
  }
  std::shared_ptr<Meeting> meeting = open;
  if (contribute) contribute(*meeting);
  meeting->present.push_back(&self());
  if (--meeting->missing == 0) {
    team.meetings.erase({first, count});
    for (Process* process : meeting->present) world().scheduler.wake(*process);
  }
  const std::string before = std::exchange(world().doing[self().pid], call);
  while (meeting->missing > 0) world().scheduler.nap(kForever);
  world().doing[self().pid] = before;
  world().scheduler.pass(world().conditions.latency * world().random.fraction());
  // What arrived meanwhile is yet to be seen.
  world().scheduler.wake(self());
  return meeting;
}

// The last rank to come calls `finish`, which moves the data of all.
mpi::Pending take_part(const Place& own, Share share, mpi::Owner buffers,
                       const std::function<void(const Shares&)>& finish) {
  Team& team = *own.team;
  const std::uint64_t number = team.seats[own.rank].collectives++;
  Shares& shares = team.collectives[number];
  const auto operation = std::make_shared<Operator>(Operator{&self(), {}, 0, own.rank, 1});
  share.operation = operation;
  shares[own.rank] = std::move(share);
  if (shares.size() == team.seats.size()) {
    finish(shares);
    for (const auto& [rank, each] : shares) {
      world().scheduler.at(arrival_time(*each.operation->owner, 0),
                           [done = each.operation] { complete(*done); });
    }
    team.collectives.erase(number);
  }
  return pending(operation, mpi::Pending::Kind::collective, std::move(buffers));
}

void deliver_to_all(const Shares& shares, const Bytes& result) {
  for (const auto& [rank, share] : shares) {
    world().require(share.size == result.size(), "the parts of a collective differ in size");
    if (share.taken.data != nullptr && share.size == result.size()) {
      std::copy(result.begin(), result.end(), share.taken.data);
    }
  }
}

int size_of(const Place& own) { return static_cast<int>(own.team->seats.size()); }

mpi::Comm remake(const Place& own, int first, int count, const char* call) {
  return mpi::Comm(handle_for({meet(own, first, count, call)->made, own.rank - first}));
}

std::shared_ptr<Team> start_ranks(int count, int first_slot, const std::function<void(int)>& main) {
  World& all = world();
  auto team = std::make_shared<Team>();
  for (int rank = 0; rank < count; ++rank) {
    const std::optional<Model>& model = all.conditions.model;
    const int slot = first_slot + rank;
    const std::string host =
        "host" + std::to_string(model ? slot / model->ranks_per_host : slot % all.conditions.hosts);
    Process& process = all.scheduler.start(host, all.random.spread(1e-6, 1e-3), [main, rank] {
      try {
        main(rank);
      } catch (const std::exception& error) {
        world().fail(std::string("an exception has ended a rank: ") + error.what());
      }
    });
    team->seats.push_back({&process});
    all.fabric->ranks[process.pid].world = {team, rank};
  }
  return team;
}

}  // namespace

World& world() { return *current_world; }

World::World(const Conditions& conditions, std::uint64_t seed)
    : conditions(conditions), random(seed), fabric(std::make_unique<Fabric>()) {
  current_world = this;
}

World::~World() { scheduler.kill_all(); }

void World::launch(int count, const std::function<void(int)>& main) { start_ranks(count, 0, main); }

void World::fail(const std::string& what) {
  if (!failure) failure = what + " (at " + std::to_string(scheduler.now()) + " s)";
  scheduler.halt();
}

std::string World::describe_stragglers() const {
  std::string text;
  for (const auto& process : scheduler.processes()) {
    const auto activity = doing.find(process->pid);
    if (process->has_ended()) continue;
    text += "\n  pid " + std::to_string(process->pid) + ": " +
            (activity != doing.end() ? activity->second : "");
  }
  return text;
}

}  // namespace rmpipp::sim

namespace rmpipp::mpi {

using sim::behind;
using sim::Operator;
using sim::Place;
using sim::SharedOperation;

bool Pending::test() {
  if (!handle_) return true;
  Operator& operation = *behind<SharedOperation>(handle_);
  if (const SharedOperation message = std::move(operation.message)) {
    sim::world().require(message->size <= operation.size, "a message was cut short");
    std::copy_n(message->data, std::min(message->size, operation.size), operation.data);
    if (!message->is_done) sim::complete(*message);
    source_ = message->peer;
    size_ = message->size;
    sim::handle_message(&sim::Load::received, &sim::Load::bytes_received, size_);
  } else if (!operation.is_done) {
    return false;
  }
  delete &behind<SharedOperation>(std::exchange(handle_, std::nullopt));
  buffer_.reset();
  return true;
}

void Pending::abandon() noexcept {
  const std::unique_ptr<SharedOperation> operation(&behind<SharedOperation>(handle_));
  if ((*operation)->is_done) return;
  (*operation)->abandoned = std::move(buffer_);
  // Frames have tag 0, and may be the detector's, which nobody waits for.
  if ((*operation)->tag != 0) sim::world().fabric->abandoned.push_back(*operation);
}

void tend_abandoned() {}

Comm::Comm(Handle handle) : handle_(handle) {}
Comm::~Comm() = default;

Comm Comm::world() { return Comm(sim::handle_for(sim::own_info().world)); }

Comm Comm::self() {
  auto team = std::make_shared<sim::Team>();
  team->seats.push_back({&sim::self()});
  return Comm(sim::handle_for({team, 0}));
}

std::optional<Handle> Comm::parent() {
  const std::optional<Place>& parent = sim::own_info().parent;
  return parent ? std::optional(sim::handle_for(*parent)) : std::nullopt;
}

Comm Comm::spawn(Permit /*permit*/, std::vector<std::string> command, const Batches& batches) {
  const auto children = sim::start_ranks(
      batches.at(0).count, 1,
      [command = std::move(command)](int /*rank*/) { sim::world().spawned_main(command); });
  auto both = std::make_shared<sim::Team>();
  both->is_inter = true;
  both->seats.push_back({&sim::self()});
  for (const sim::Team::Seat& child : children->seats) {
    sim::world().fabric->ranks[child.process->pid].parent = {both,
                                                             static_cast<int>(both->seats.size())};
    both->seats.push_back({child.process});
  }
  return Comm(sim::handle_for({both, 0}));
}

int Comm::rank() const { return behind<Place>(handle_).rank; }
int Comm::size() const { return sim::size_of(behind<Place>(handle_)); }
int Comm::remote_size() const { return behind<Place>(handle_).team->is_inter ? size() - 1 : 0; }
std::int32_t Comm::fortran_handle() const { return 0; }

Pending Comm::send(const std::byte* data, std::size_t size, int to, int tag, Owner buffer) const {
  const auto& [team, rank] = behind<Place>(handle_);
  sim::handle_message(&sim::Load::sent, &sim::Load::bytes_sent, size);
  auto send = std::make_shared<Operator>(
      Operator{&sim::self(), const_cast<std::byte*>(data), size, rank, tag});
  if (size <= sim::world().conditions.eager) {
    send->copy.assign(data, data + size);
    send->data = send->copy.data();
    send->is_done = true;
  }
  sim::Team::Seat& seat = team->seats.at(to);
  sim::world().scheduler.at(sim::arrival_time(*seat.process, size),
                            [&seat, send] { sim::arrive(seat, send); });
  return sim::pending(send, Pending::Kind::send, std::move(buffer));
}

std::optional<int> source_to_await(const Comm& /*comm*/, int /*tag*/) { return kAnyPeer; }

Pending Comm::receive(std::byte* into, std::size_t size, int from, int tag, Owner buffer) const {
  const auto& [team, rank] = behind<Place>(handle_);
  sim::Team::Seat& seat = team->seats[rank];
  auto receive = std::make_shared<Operator>(Operator{&sim::self(), into, size, from, tag});
  receive->message = sim::take_match(
      seat.unexpected, [&receive](const Operator& send) { return sim::fits(*receive, send); });
  if (receive->message) sim::world().scheduler.wake(sim::self());
  if (!receive->message) seat.posted.push_back(receive);
  return sim::pending(receive, Pending::Kind::receive, std::move(buffer));
}

Pending Comm::reduce(const std::byte* from, std::byte* into, std::size_t size, Fold fold,
                     std::optional<int> /*root*/, Owner buffers) const {
  const auto finish = [&](const sim::Shares& shares) {
    Bytes total(from, from + size);
    int count = static_cast<int>(size / fold.element_size);
    for (const auto& [giver, share] : shares) {
      if (giver == rank() || share.size != size) continue;
      fold.apply(const_cast<std::byte*>(share.given), total.data(), &count, nullptr);
    }
    sim::deliver_to_all(shares, total);
  };
  return sim::take_part(behind<Place>(handle_), {from, size, {into, nullptr, nullptr}},
                        std::move(buffers), finish);
}

Pending Comm::broadcast(std::byte* data, std::size_t size, int root, Owner buffer) const {
  const auto finish = [root](const sim::Shares& shares) {
    const sim::Share& origin = shares.at(root);
    sim::deliver_to_all(shares, {origin.given, origin.given + origin.size});
  };
  return sim::take_part(behind<Place>(handle_), {data, size, {data, nullptr, nullptr}},
                        std::move(buffer), finish);
}

Pending Comm::gather(const std::byte* own, std::size_t size, Slices all, std::optional<int> root,
                     Owner buffers) const {
  const auto finish = [root](const sim::Shares& shares) {
    for (const auto& [taker, share] : shares) {
      if (root && taker != *root) continue;
      const Slices into = share.taken;
      for (const auto& [giver, slice] : shares) {
        const bool fits = static_cast<std::size_t>(into.sizes[giver]) == slice.size;
        sim::world().require(fits, "the sizes of a gather differ");
        if (fits) std::copy_n(slice.given, slice.size, into.data + into.offsets[giver]);
      }
    }
  };
  return sim::take_part(behind<Place>(handle_), {own, size, all}, std::move(buffers), finish);
}

Comm Comm::duplicate(Permit /*permit*/) const {
  return sim::remake(behind<Place>(handle_), 0, size(), "inside MPI_Comm_dup");
}

Comm Comm::merge(Permit /*permit*/, bool /*high*/) const {
  return sim::remake(behind<Place>(handle_), 0, size(), "inside MPI_Intercomm_merge");
}

Comm Comm::range(Permit /*permit*/, int first, int count) const {
  return sim::remake(behind<Place>(handle_), first, count, "inside MPI_Comm_create_group");
}

void Comm::disconnect(Permit /*permit*/) {
  if (handle_) sim::meet(behind<Place>(handle_), 0, size(), "inside MPI_Comm_disconnect");
  handle_.reset();
}

void Comm::allgather(Permit /*permit*/, const void* own, void* all, std::size_t size) const {
  const auto contribute = [&](sim::Meeting& meeting) {
    meeting.gathered.resize(size * this->size());
    std::memcpy(meeting.gathered.data() + size * rank(), own, size);
  };
  const auto meeting =
      sim::meet(behind<Place>(handle_), 0, this->size(), "inside MPI_Allgather", contribute);
  std::memcpy(all, meeting->gathered.data(), meeting->gathered.size());
}

void Comm::abort() const { sim::world().fail("MPI_Abort was called"); }

void start(Permit /*permit*/) { sim::own_info().is_running = true; }

void finish(Permit /*permit*/) {
  for (const SharedOperation& operation : sim::world().fabric->abandoned) {
    sim::world().require(operation->owner != &sim::self() || operation->is_done,
                         "MPI was finalized with a transfer under way");
  }
  const Place& all = sim::own_info().world;
  sim::meet(all, 0, sim::size_of(all), "inside MPI_Finalize");
  sim::own_info().is_running = false;
}

bool is_running() { return sim::own_info().is_running; }
int universe_size() { return 8192; }

}  // namespace rmpipp::mpi
