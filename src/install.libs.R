destination <- file.path(R_PACKAGE_DIR, paste0("libs", R_ARCH))
dir.create(destination, recursive = TRUE, showWarnings = FALSE)
built <- c(Sys.glob(paste0("*", SHLIB_EXT)), "rmpipp-supervisor", Sys.glob("symbols.rds"))
stopifnot(file.copy(built, destination, overwrite = TRUE))

# A folder of its own keeps it from being taken for a library that R loads.
preload <- file.path(destination, "preload")
dir.create(preload, showWarnings = FALSE)
stopifnot(file.copy("pmpi/librmpipp-pmpi.so", preload, overwrite = TRUE))
