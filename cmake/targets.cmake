# How every target of the project is declared.

function(priorstream_subdirectories)
  foreach(directory IN LISTS ARGN)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${directory}/CMakeLists.txt)
      add_subdirectory(${directory})
    endif()
  endforeach()
endfunction()

function(priorstream_defaults target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_compile_options(${target} PRIVATE -Wall -Wextra -fno-math-errno -fno-semantic-interposition)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       PRIVATE ${PROJECT_SOURCE_DIR}/engine)
endfunction()

# The library priorstream_NAME, from every .cc file in and below this directory.
function(priorstream_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  add_library(priorstream_${name} STATIC ${sources})
  add_library(priorstream::${name} ALIAS priorstream_${name})
  priorstream_defaults(priorstream_${name})
endfunction()

# Compiles .proto files, named from `root`, into `target`.
function(priorstream_protos target root)
  set(out ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${out})
  foreach(proto IN LISTS ARGN)
    string(REGEX REPLACE "\\.proto$" ".pb" stem ${out}/${proto})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I ${root} -I ${PROJECT_SOURCE_DIR}/proto --cpp_out ${out} ${root}/${proto}
      DEPENDS ${root}/${proto})
    target_sources(${target} PRIVATE ${stem}.cc ${stem}.h)
    # Every generated file defines the same static names.
    set_source_files_properties(${stem}.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC $<BUILD_INTERFACE:${out}>)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
endfunction()

# The GoogleTest program NAME_test, from every .cc file in this directory, linked
# to the remaining arguments. Tests are not optimised: they compile much faster.
function(priorstream_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(${name}_test ${sources})
  priorstream_defaults(${name}_test)
  target_compile_options(${name}_test PRIVATE -O0)
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE GTest::gmock GTest::gtest_main ${ARGN})
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${name})
endfunction()

# For a shared library that shows only the symbols that the version script `map` lists.
function(priorstream_exports target map)
  priorstream_defaults(${target})
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${map} LINKER:--as-needed)
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${map})
endfunction()
