template:
  bootstrap: 5

articles:
  - title: Begin here
    navbar: ~
    contents: [rmpipp, slaves, cluster, coming-from-rmpi, front-ends]
  - title: Long jobs, and when they go wrong
    navbar: Long jobs
    contents: [long-jobs, looking-in, stuck, when-a-slave-dies]
  - title: Speed
    navbar: Speed
    contents: [profiling, performance]

reference:
  - title: Run a function on many inputs
    contents: [mpi_map, mpi_pmap, mpi_last_map, mpi_replay, mpi_read_checkpoint]
  - title: Use it under other packages
    contents: [RmpippParam, registerDoRmpipp, mpi_future, mpi_cluster, install_rmpi_shim]
  - title: Start and check a job
    contents: [rmpipp-package, mpi_run, mpi_doctor, mpi.universe.size, mpi.quit, mpi.abort]
  - title: Command slaves by hand
    contents:
      - mpi.spawn.Rslaves
      - mpi.remote.exec
      - mpi_setup
      - mpi.bcast.Robj2slave
      - mpi.scatter.Robj2slave
      - mpi_register_class
      - mpi.setup.rngstream
      - mpi_status
  - title: Rmpi's apply family
    contents: [mpi.apply, mpi.parLapply, mpi.parApply, mpi.parMM, mpi.parSim, .splitIndices]
  - title: Combine and share data among all ranks
    contents:
      - mpi_allreduce
      - mpi.reduce
      - mpi.bcast
      - mpi.bcast.Robj
      - mpi.gather
      - mpi.scatter
      - mpi.barrier
  - title: Send messages between two ranks
    contents: [mpi.send, mpi.send.Robj, mpi.sendrecv, mpi.probe, mpi.wait, mpi.any.source, string]
  - title: Communicators and other programs
    contents:
      - mpi.comm.rank
      - mpi.comm.dup
      - mpi.comm.maxsize
      - mpi.cart.create
      - mpi.cart.get
      - mpi.comm.spawn
      - mpi.info.create
      - mpi.get.processor.name
      - rmpipp-armadillo
  - title: Find where the time goes
    contents:
      - mpi_profile
      - mpi_read_profile
      - rmpipp_profile
      - plot.rmpipp_profile
      - mpi_write_trace
      - mpi_tune
