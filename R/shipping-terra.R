# How terra's objects travel.

terra_rule <- function(pack, unpack) {
  list(applies = has_live_module, pack = function(object, parcel) pack(object), unpack = unpack)
}

# The slot's name differs between versions of terra.
has_live_module <- function(object, parcel) {
  is_live <- function(slot) {
    isS4(slot) && is.environment(slot) && cpp_is_live_pointer(as.environment(slot)$.pointer)
  }
  isS4(object) && any(vapply(attributes(object), is_live, NA))
}

# terra::wrap() rounds the extent, gives values to a raster without any, and drops the rest of this.
pack_raster <- function(raster) {
  has_values <- terra::hasValues(raster)
  list(
    wrapped = if (has_values) terra::wrap(raster), size = dim(raster), crs = terra::crs(raster),
    extent = as.vector(terra::ext(raster)), names = names(raster),
    time = if (!has_values) terra::time(raster),
    colours = if (any(terra::has.colors(raster))) terra::coltab(raster)
  )
}

unpack_raster <- function(data) {
  if (is.null(data$wrapped)) {
    raster <- terra::rast(nrows = data$size[[1L]], ncols = data$size[[2L]], nlyrs = data$size[[3L]])
    if (!all(is.na(data$time))) terra::time(raster) <- data$time
  } else {
    raster <- terra::unwrap(data$wrapped)
  }
  terra::set.ext(raster, terra::ext(data$extent))
  terra::set.crs(raster, data$crs)
  terra::set.names(raster, data$names)
  for (layer in which(lengths(data$colours) > 0L)) {
    colours <- data$colours[[layer]]
    # terra cannot take back a table whose first column it has called "values".
    if (names(colours)[[1L]] == "values") {
      codes <- grDevices::rgb(colours[2:4], alpha = colours[[5L]], maxColorValue = 255)
      colours <- data.frame(colours[1L], codes)
    }
    terra::coltab(raster, layer = layer) <- colours
  }
  raster
}

terra_rules <- list(
  SpatRaster = terra_rule(pack_raster, unpack_raster),
  SpatVector = terra_rule(function(x) terra::wrap(x), function(data) terra::unwrap(data)),
  SpatExtent = terra_rule(function(x) as.vector(x), function(data) terra::ext(data))
)
