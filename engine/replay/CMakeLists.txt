find_package(Boost 1.81 REQUIRED COMPONENTS iostreams)
find_package(FastFloat REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)

priorstream_library(replay)
target_link_libraries(
  priorstream_replay
  PUBLIC priorstream::api absl::flat_hash_map Boost::headers PkgConfig::XXHASH Threads::Threads
  PRIVATE absl::str_format absl::time Boost::iostreams FastFloat::fast_float nlohmann_json::nlohmann_json
          PkgConfig::UTF8PROC simdjson::simdjson ${CSV_LIBRARY})
# Where xxHash is built with it, this picks the widest instructions at run time.
include(CheckCXXSymbolExists)
set(CMAKE_REQUIRED_LIBRARIES PkgConfig::XXHASH)
check_cxx_symbol_exists(XXH3_64bits_withSeed_dispatch xxh_x86dispatch.h PRIORSTREAM_XXH_DISPATCH)
if(PRIORSTREAM_XXH_DISPATCH)
  target_compile_definitions(priorstream_replay PRIVATE PRIORSTREAM_XXH_DISPATCH)
endif()
# These run once, and take long to optimise.
set_property(SOURCE json.cc shared_text.cc summary.cc evaluation/results_data.cc APPEND
             PROPERTY COMPILE_OPTIONS -O0)
