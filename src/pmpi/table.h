// The wrapped functions; wrappers.cpp says what a row becomes. A row gives the name, how the time
// is counted, the parameters, the arguments for MPI's own function, and what was moved (call.h).
// SEND and COLLECTIVE stand for a blocking function and its nonblocking twin.
// clang-format off
// NOLINTBEGIN(misc-definitions-in-headers)

SEND(MPI_Send, MPI_Isend, MPI_Send_init, transferring)
SEND(MPI_Bsend, MPI_Ibsend, MPI_Bsend_init, transferring)
SEND(MPI_Rsend, MPI_Irsend, MPI_Rsend_init, transferring)
SEND(MPI_Ssend, MPI_Issend, MPI_Ssend_init, waiting)

WRAP(MPI_Recv, waiting,
     (void* out, int n, Type type, int from, int tag, Comm comm, Status* status),
     (out, n, type, from, tag, comm, call.keep(status)), call.receive())
WRAP(MPI_Mrecv, transferring, (void* out, int n, Type type, MPI_Message* message, Status* status),
     (out, n, type, message, call.keep(status)), call.receive())
WRAP(MPI_Irecv, transferring,
     (void* out, int n, Type type, int from, int tag, Comm comm, Request* request),
     (out, n, type, from, tag, comm, request), call.post_receive(*request, false))
WRAP(MPI_Imrecv, transferring,
     (void* out, int n, Type type, MPI_Message* message, Request* request),
     (out, n, type, message, request), call.post_receive(*request, false))
WRAP(MPI_Recv_init, transferring,
     (void* out, int n, Type type, int from, int tag, Comm comm, Request* request),
     (out, n, type, from, tag, comm, request), call.post_receive(*request, true))
WRAP(MPI_Sendrecv, waiting,
     (In in, int n, Type type, int to, int tag, void* out, int m, Type out_type, int from,
      int out_tag, Comm comm, Status* status),
     (in, n, type, to, tag, out, m, out_type, from, out_tag, comm, call.keep(status)),
     (call.send({n, type}, to, comm), call.receive()))
WRAP(MPI_Sendrecv_replace, waiting,
     (void* data, int n, Type type, int to, int tag, int from, int out_tag, Comm comm,
      Status* status),
     (data, n, type, to, tag, from, out_tag, comm, call.keep(status)),
     (call.send({n, type}, to, comm), call.receive()))

WRAP(MPI_Probe, waiting, (int from, int tag, Comm comm, Status* status),
     (from, tag, comm, status), call.nothing())
WRAP(MPI_Iprobe, polling, (int from, int tag, Comm comm, int* found, Status* status),
     (from, tag, comm, found, status), call.probe(*found != 0))
WRAP(MPI_Mprobe, waiting, (int from, int tag, Comm comm, MPI_Message* message, Status* status),
     (from, tag, comm, message, status), call.nothing())
WRAP(MPI_Improbe, polling,
     (int from, int tag, Comm comm, int* found, MPI_Message* message, Status* status),
     (from, tag, comm, found, message, status), call.probe(*found != 0))

WRAP(MPI_Start, transferring, (Request* request), (call.watch(request)), call.start())
WRAP(MPI_Startall, transferring, (int n, Request* requests),
     (n, call.watch(requests, n)), call.start())
WRAP(MPI_Request_free, transferring, (Request* request), (call.watch(request)), call.free_request())
WRAP(MPI_Wait, waiting, (Request* request, Status* status),
     (call.watch(request), call.keep(status)), call.complete_all(true))
WRAP(MPI_Test, polling, (Request* request, int* done, Status* status),
     (call.watch(request), done, call.keep(status)), call.complete_all(*done != 0))
WRAP(MPI_Waitall, waiting, (int n, Request* requests, Status* statuses),
     (n, call.watch(requests, n), call.keep(statuses, n)), call.complete_all(true))
WRAP(MPI_Testall, polling, (int n, Request* requests, int* done, Status* statuses),
     (n, call.watch(requests, n), done, call.keep(statuses, n)), call.complete_all(*done != 0))
WRAP(MPI_Waitany, waiting, (int n, Request* requests, int* index, Status* status),
     (n, call.watch(requests, n), index, call.keep(status)), call.complete(index, n > 0 ? 1 : 0))
WRAP(MPI_Testany, polling, (int n, Request* requests, int* index, int* done, Status* status),
     (n, call.watch(requests, n), index, done, call.keep(status)),
     call.complete(index, n > 0 && *done != 0 ? 1 : 0))
WRAP(MPI_Waitsome, waiting, (int n, Request* requests, int* done, int* indices, Status* statuses),
     (n, call.watch(requests, n), done, indices, call.keep(statuses, n)),
     call.complete(indices, *done))
WRAP(MPI_Testsome, polling, (int n, Request* requests, int* done, int* indices, Status* statuses),
     (n, call.watch(requests, n), done, indices, call.keep(statuses, n)),
     call.complete(indices, *done))

WRAP(MPI_Barrier, waiting, (Comm comm), (comm), call.meet(comm))
WRAP(MPI_Ibarrier, transferring, (Comm comm, Request* request), (comm, request), call.nothing())
COLLECTIVE(MPI_Bcast, MPI_Ibcast, (void* data, int n, Type type, int root, Comm comm),
           (data, n, type, root, comm), call.broadcast({n, type}, root, comm))
COLLECTIVE(MPI_Reduce, MPI_Ireduce,
           (In in, void* out, int n, Type type, MPI_Op op, int root, Comm comm),
           (in, out, n, type, op, root, comm), call.reduce({n, type}, root, comm))
COLLECTIVE(MPI_Allreduce, MPI_Iallreduce,
           (In in, void* out, int n, Type type, MPI_Op op, Comm comm),
           (in, out, n, type, op, comm), call.allreduce({n, type}, comm))
COLLECTIVE(MPI_Scan, MPI_Iscan, (In in, void* out, int n, Type type, MPI_Op op, Comm comm),
           (in, out, n, type, op, comm), call.scan({n, type}, comm))
COLLECTIVE(MPI_Exscan, MPI_Iexscan, (In in, void* out, int n, Type type, MPI_Op op, Comm comm),
           (in, out, n, type, op, comm), call.scan({n, type}, comm))
COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter,
           (In in, void* out, Ints n, Type type, MPI_Op op, Comm comm),
           (in, out, n, type, op, comm), call.reduce_scatter({n, type}, comm))
COLLECTIVE(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
           (In in, void* out, int n, Type type, MPI_Op op, Comm comm),
           (in, out, n, type, op, comm), call.reduce_scatter({n, type}, comm))
COLLECTIVE(MPI_Gather, MPI_Igather,
           (In in, int n, Type type, void* out, int m, Type out_type, int root, Comm comm),
           (in, n, type, out, m, out_type, root, comm),
           call.gather({n, type}, {m, out_type}, root, comm))
COLLECTIVE(MPI_Gatherv, MPI_Igatherv,
           (In in, int n, Type type, void* out, Ints m, Ints at, Type out_type, int root,
            Comm comm),
           (in, n, type, out, m, at, out_type, root, comm),
           call.gather({n, type}, {m, out_type}, root, comm))
COLLECTIVE(MPI_Scatter, MPI_Iscatter,
           (In in, int n, Type type, void* out, int m, Type out_type, int root, Comm comm),
           (in, n, type, out, m, out_type, root, comm),
           call.scatter({n, type}, {m, out_type}, root, comm))
COLLECTIVE(MPI_Scatterv, MPI_Iscatterv,
           (In in, Ints n, Ints at, Type type, void* out, int m, Type out_type, int root,
            Comm comm),
           (in, n, at, type, out, m, out_type, root, comm),
           call.scatter({n, type}, {m, out_type}, root, comm))
COLLECTIVE(MPI_Allgather, MPI_Iallgather,
           (In in, int n, Type type, void* out, int m, Type out_type, Comm comm),
           (in, n, type, out, m, out_type, comm), call.allgather({n, type}, {m, out_type}, comm))
COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv,
           (In in, int n, Type type, void* out, Ints m, Ints at, Type out_type, Comm comm),
           (in, n, type, out, m, at, out_type, comm),
           call.allgather({n, type}, {m, out_type}, comm))
COLLECTIVE(MPI_Alltoall, MPI_Ialltoall,
           (In in, int n, Type type, void* out, int m, Type out_type, Comm comm),
           (in, n, type, out, m, out_type, comm), call.alltoall(in, {n, type}, {m, out_type}, comm))
COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv,
           (In in, Ints n, Ints at, Type type, void* out, Ints m, Ints out_at, Type out_type,
            Comm comm),
           (in, n, at, type, out, m, out_at, out_type, comm),
           call.alltoall(in, {n, type}, {m, out_type}, comm))
COLLECTIVE(MPI_Alltoallw, MPI_Ialltoallw,
           (In in, Ints n, Ints at, const Type* types, void* out, Ints m, Ints out_at,
            const Type* out_types, Comm comm),
           (in, n, at, types, out, m, out_at, out_types, comm),
           call.alltoall(in, {n, types}, {m, out_types}, comm))

WRAP(MPI_Comm_dup, waiting, (Comm comm, Comm* made), (comm, made), call.nothing())
WRAP(MPI_Comm_create, waiting, (Comm comm, MPI_Group group, Comm* made),
     (comm, group, made), call.nothing())
WRAP(MPI_Comm_split, waiting, (Comm comm, int color, int key, Comm* made),
     (comm, color, key, made), call.nothing())
WRAP(MPI_Intercomm_merge, waiting, (Comm comm, int high, Comm* made),
     (comm, high, made), call.nothing())
WRAP(MPI_Comm_spawn, waiting,
     (const char* command, char** words, int n, MPI_Info info, int root, Comm comm, Comm* made,
      int* errors),
     (command, words, n, info, root, comm, made, errors), call.spawn(*made))
WRAP(MPI_Comm_spawn_multiple, waiting,
     (int count, char** commands, char*** words, const int* n, const MPI_Info* infos, int root,
      Comm comm, Comm* made, int* errors),
     (count, commands, words, n, infos, root, comm, made, errors), call.spawn(*made))
WRAP(MPI_Comm_free, waiting, (Comm* comm), (call.forget(comm)), call.nothing())
WRAP(MPI_Comm_disconnect, waiting, (Comm* comm), (call.forget(comm)), call.nothing())

// NOLINTEND(misc-definitions-in-headers)
