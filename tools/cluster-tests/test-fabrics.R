# UCX and OFI, each over its own TCP transport. With no btl but self, the hosts have no other way.

fabrics <- list(
  ucx = c(
    OMPI_MCA_pml = "ucx", OMPI_MCA_pml_ucx_tls = "any", OMPI_MCA_pml_ucx_devices = "any",
    UCX_TLS = "tcp,self", UCX_NET_DEVICES = "eth0", OMPI_MCA_pml_base_verbose = "10"
  ),
  ofi = c(
    OMPI_MCA_pml = "cm", OMPI_MCA_mtl = "ofi", OMPI_MCA_mtl_ofi_provider_include = "tcp;ofi_rxm",
    FI_TCP_IFACE = "eth0", OMPI_MCA_mtl_base_verbose = "10"
  )
)

# The component that each process says it has selected. Direct slaves say so in their logs.
selected_by_each <- function(job) {
  logs <- Sys.glob(file.path(job$dir, "rmpipp-*", "slave-*.log"))
  lines <- c(job$output, unlist(lapply(logs, readLines)))
  pattern <- ".*select: component (\\w+) selected.*"
  sub(pattern, "\\1", grep(pattern, lines, value = TRUE))
}

for (fabric in names(fabrics)) {
  for (mode in c("SPMD", slave_modes)) {
    test_that(sprintf("generated programs give the right values over %s (%s)", fabric, mode), {
      env <- c(fabrics[[fabric]], OMPI_MCA_btl = "self")
      job <- expect_programs_run(31:32, mode, size = 3, slots = c(1, 1, 1), env = env)
      expect_identical(selected_by_each(job), rep(fabric, 3))
    })
  }
}
