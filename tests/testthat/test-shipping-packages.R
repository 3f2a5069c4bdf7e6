by_bytes <- function(value) cpp_unpack(unserialize(serialize(cpp_pack(value, "x", NA), NULL)))

test_that("xml2's documents and nodes arrive as they were, and share their document", {
  skip_if_not_installed("xml2")
  exactly <- function(x) as.character(x, options = character())
  document <- xml2::read_xml(
    paste0(
      "<!--top--><a xmlns:p='urn:p' k='1'> <p:b>\u00e9</p:b>",
      "t<![CDATA[<z>]]><!--c--><?go on?><c/></a>"
    ),
    base_url = "here.xml", options = character()
  )
  nodes <- xml2::xml_find_all(document, "//node() | //@*")
  expect_silent(got <- by_bytes(list(document, nodes, xml2::xml_parent(document))))
  expect_identical(class(got[[1]]), class(document))
  expect_identical(exactly(got[[1]]), exactly(document))
  expect_identical(xml2::xml_url(got[[1]]), "here.xml")
  expect_identical(xml2::xml_path(got[[2]]), xml2::xml_path(nodes))
  expect_identical(xml2::xml_type(got[[3]]), "document")
  xml2::xml_set_text(got[[2]][[length(nodes)]], "changed")
  expect_match(exactly(got[[1]]), "<c>changed</c>")
  expect_no_match(exactly(document), "changed")

  for (meta in c("", "<meta charset=latin1>", "<meta http-equiv=Content-Type content=text/html>")) {
    page <- xml2::read_html(paste0(
      "<head>", meta, "<title>t</title></head><p @click=x>\u00e9 <b>b</b> <i>i</i><br>",
      "<script>if (a < b) c</script>"
    ), encoding = "UTF-8", options = c("RECOVER", "NOERROR", "IGNORE_ENC"))
    summary <- function(x) list(xml2::xml_text(x), xml2::xml_attrs(xml2::xml_find_all(x, "//*")))
    before <- summary(page)
    got <- by_bytes(list(page, xml2::xml_find_first(page, "//i")))
    expect_identical(summary(page), before)
    expect_identical(summary(got[[1]]), before)
    expect_identical(xml2::xml_text(got[[2]]), "i")
  }

  built <- xml2::xml_new_document()
  expect_identical(exactly(by_bytes(built)), exactly(built))
  xml2::xml_add_child(built, "root")
  expect_identical(exactly(by_bytes(built)), exactly(built))

  removed <- xml2::xml_find_first(document, "//c")
  xml2::xml_remove(removed)
  expect_warning(by_bytes(removed), "external pointer")
  expect_silent(by_bytes(unserialize(serialize(document, NULL))))
  # Two texts that have become neighbours are read back as one.
  split <- xml2::read_xml("<a>one<b/>two<c>three</c></a>")
  xml2::xml_remove(xml2::xml_child(split))
  expect_error(by_bytes(xml2::xml_find_first(split, "//c/text()")), "other nodes")
})

test_that("terra's and xml2's objects go to a slave and come back", {
  skip_if_not_installed("terra")
  skip_if_not_installed("xml2")
  expect_in_job(slaves = 1, limit = 200, {
    raster <- terra::rast(array(1:12, c(2, 3, 2)), extent = terra::ext(0, 1 / 3, 0, pi))
    terra::crs(raster) <- "EPSG:32633"
    names(raster) <- c("low \"a\"", "high")
    terra::time(raster) <- as.Date("2020-01-01") + 0:1
    classes <- terra::rast(matrix(c(1, 2, 2, 1), 2))
    levels(classes) <- data.frame(id = 1:2, cover = c("wood", "sea"))
    terra::coltab(classes) <- data.frame(value = 1:2, col = c("green", "blue"))
    on_disk <- terra::writeRaster(raster, "raster.tif")
    rasters <- list(raster, classes, on_disk, terra::rast(raster))
    facts <- function(x) {
      list(
        dim(x), as.vector(terra::ext(x)), terra::crs(x), names(x), terra::time(x), terra::cats(x),
        terra::coltab(x), if (terra::hasValues(x)) terra::values(x) + 0
      )
    }
    expect_no_warning(got <- mpi_map(rasters, function(x) list(x, facts(x))))
    for (i in seq_along(rasters)) {
      expect_identical(facts(got[[i]][[1]]), facts(rasters[[i]]))
      expect_identical(got[[i]][[2]], facts(rasters[[i]]))
    }

    shapes <- terra::vect(system.file("ex/lux.shp", package = "terra"))
    extent <- terra::ext(shapes[2, ])
    crop <- function(i) terra::crop(shapes, extent)
    expect_no_warning(got <- mpi_map(1, crop)[[1]])
    expect_identical(as.data.frame(got, geom = "WKT"), as.data.frame(crop(1), geom = "WKT"))

    items <- xml2::xml_children(xml2::read_xml("<a><b>1</b><b>2</b><b>3</b></a>"))
    expect_no_warning(got <- mpi.parLapply(items, function(item) xml2::xml_siblings(item)))
    expect_identical(lapply(got, xml2::xml_text), list(c("2", "3"), c("1", "3"), c("1", "2")))
  })
})
