# The R side of src/r/codec/data_tables.h.

has_data_table <- function() requireNamespace("data.table", quietly = TRUE)

# NULL if data.table refuses, as it does a list that merely has its class.
with_spare_columns <- function(table) quietly(data.table::setalloccol(table))
