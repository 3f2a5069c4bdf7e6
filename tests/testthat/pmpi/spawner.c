/* Starts two copies of itself, and sends each a message of its own size. With an argument, it uses
   the call that can start several programs. */
#include <mpi.h>

int main(int argc, char** argv) {
  char data[20] = "";
  MPI_Comm others;
  MPI_Info info;
  MPI_Init(&argc, &argv);
  MPI_Comm_get_parent(&others);
  if (others == MPI_COMM_NULL) {
    MPI_Info_create(&info);
    MPI_Info_set(info, "bind_to", "none");
    int two = 2, *codes = MPI_ERRCODES_IGNORE;
    if (argc > 1) {
      MPI_Comm_spawn_multiple(1, argv, MPI_ARGVS_NULL, &two, &info, 0, MPI_COMM_SELF, &others,
                              codes);
    } else {
      MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, two, info, 0, MPI_COMM_SELF, &others, codes);
    }
    MPI_Send(data, 10, MPI_CHAR, 0, 0, others);
    MPI_Send(data, 20, MPI_CHAR, 1, 0, others);
    MPI_Gather(0, 0, MPI_DATATYPE_NULL, data, 4, MPI_CHAR, MPI_ROOT, others);
  } else {
    MPI_Recv(data, 20, MPI_CHAR, 0, 0, others, MPI_STATUS_IGNORE);
    MPI_Gather(data, 4, MPI_CHAR, 0, 0, MPI_DATATYPE_NULL, 0, others);
  }
  MPI_Comm_disconnect(&others);
  return MPI_Finalize();
}
